// Chooses the one key that a file means, from all that it holds.
#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/x509.h>

#include <algorithm>

#include "base/json.h"
#include "math/arith/natural.h"
#include "storage/formats/openssl.h"
#include "storage/formats/pem.h"
#include "storage/formats/pem_bundle.h"

namespace pqrsa {
namespace {

bool is_rsa(const FoundKey& found) { return found.key && EVP_PKEY_is_a(found.key.get(), "RSA") == 1; }

bool same_key(const FoundKey& a, const FoundKey& b) {
  return a.key && b.key && EVP_PKEY_eq(a.key.get(), b.key.get()) == 1;
}

// Names are enough, since this only finds the end of a chain, and trusts nothing.
bool issued(const FoundKey& issuer, const FoundKey& other) {
  if (!issuer.certificate || !other.certificate) return false;
  const X509_NAME* name = X509_get_issuer_name(other.certificate.get());
  return X509_NAME_cmp(name, X509_get_subject_name(issuer.certificate.get())) == 0 &&
         X509_NAME_cmp(name, X509_get_subject_name(other.certificate.get())) != 0;
}

// A private key comes before any public one, even if it cannot be used: it must not be dropped in silence.
FoundKey key_meant(const std::vector<FoundKey>& all, const std::string& source) {
  const auto is_secret_rsa = [](const FoundKey& found) { return found.secret && is_rsa(found); };
  const bool any_secret = std::ranges::any_of(all, &FoundKey::secret),
             any_usable = std::ranges::any_of(all, is_secret_rsa);
  std::vector<FoundKey> meant;
  for (const FoundKey& found : all) {
    if (found.secret != any_secret || is_secret_rsa(found) != any_usable ||
        std::ranges::any_of(all, [&](const FoundKey& other) { return issued(found, other); }) ||
        std::ranges::any_of(meant, [&](const FoundKey& other) { return same_key(found, other); }))
      continue;
    meant.push_back(found);
  }
  if (meant.empty()) {
    throw Error(Status::kUsage, source + " holds no RSA key in PEM or DER",
                "PEM needs its BEGIN and END lines and its line breaks");
  }
  if (meant.size() > 1 && std::ranges::any_of(meant, is_rsa)) {
    throw Error(
        Status::kUsage,
        fmt::format("{} holds {} different {} keys", source, meant.size(), any_secret ? "private" : "public"),
        "put the one that you mean in a file of its own");
  }
  const FoundKey& key = meant[0];
  if (is_rsa(key)) return key;
  throw Error(Status::kUsage, fmt::format("{} holds {}", source, key.kind),
              key.hint.empty() ? "pqrsa takes only a plain RSA key in PEM or DER" : key.hint);
}

std::optional<mpz_class> number_in(const EVP_PKEY* key, const std::string& name) {
  BIGNUM* found = nullptr;
  if (EVP_PKEY_get_bn_param(key, name.c_str(), &found) != 1) return std::nullopt;
  const auto number = owned<BN_clear_free>(found);
  std::vector<u64> limbs(ceil_div(BN_num_bytes(found), kLimbBytes));
  BN_bn2lebinpad(found, writable_bytes_of(limbs).data(), static_cast<int>(limbs.size() * kLimbBytes));
  return to_mpz(limbs);
}

std::optional<KeyParams> params_in(const std::string& comments, const std::string& source) {
  constexpr u64 kMostLineBytes = 512;
  const u64 label = ("\n" + comments).find(fmt::format("\n{}", kPemParamsLabel));
  if (label == std::string::npos) return std::nullopt;
  const u64 first = label + kPemParamsLabel.size();
  try {
    return KeyParams::from_json(
        Json::parse(comments.substr(first, std::min(kMostLineBytes, comments.find('\n', first) - first))));
  } catch (const Json::exception&) {
    throw Error(Status::kUsage, source + " has a damaged line of pqrsa parameters",
                "copy it again, or delete that line, which changes the key's fingerprint");
  }
}

}  // namespace

PemKey decode_pem(std::string bytes, const std::string& source) {
  const std::vector<FoundKey> all = keys_in(std::move(bytes), source);
  const FoundKey meant = key_meant(all, source);
  const EVP_PKEY* rsa = meant.key.get();
  PemKey key{number_in(rsa, OSSL_PKEY_PARAM_RSA_N).value_or(0),
             number_in(rsa, OSSL_PKEY_PARAM_RSA_E).value_or(0)};
  while (const auto prime =
             number_in(rsa, OSSL_PKEY_PARAM_RSA_FACTOR + std::to_string(key.primes.size() + 1)))
    key.primes.push_back(*prime);
  if (meant.secret && (key.primes.empty() || std::ranges::count(key.primes, 0) != 0)) {
    throw Error(
        Status::kUsage, source + " is a private key without its primes, which pqrsa needs",
        "export it again with its CRT values; or import only its public half, from `openssl pkey -pubout`");
  }
  for (const FoundKey& found : all) {
    if (!key.params && same_key(found, meant)) key.params = params_in(found.comments, source);
  }
  return key;
}

}  // namespace pqrsa
