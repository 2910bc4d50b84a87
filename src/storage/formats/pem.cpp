#include "storage/formats/pem.h"

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/encoder.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/crypto.h"
#include "base/json.h"
#include "base/units.h"
#include "math/arith/natural.h"
#include "storage/formats/pem_bundle.h"

namespace pqrsa {
namespace {

mpz_class inverse_of(const mpz_class& x, const mpz_class& modulus) {
  mpz_class inverse;
  CHECK(mpz_invert(inverse.get_mpz_t(), x.get_mpz_t(), modulus.get_mpz_t()) != 0);
  return inverse;
}

// By OpenSSL's names. The first coefficient is 1/q mod p; each later one is 1 over the primes before, modulo
// its own.
std::map<std::string, mpz_class> numbers_of(const PemKey& key) {
  std::map<std::string, mpz_class> numbers{{OSSL_PKEY_PARAM_RSA_N, key.n}, {OSSL_PKEY_PARAM_RSA_E, key.e}};
  mpz_class lambda = 1, before = 1;
  for (u64 i = 0; i < key.primes.size(); ++i) {
    const mpz_class& p = key.primes[i];
    numbers[OSSL_PKEY_PARAM_RSA_FACTOR + std::to_string(i + 1)] = p;
    numbers[OSSL_PKEY_PARAM_RSA_EXPONENT + std::to_string(i + 1)] = inverse_of(key.e, p - 1);
    if (i > 0)
      numbers[OSSL_PKEY_PARAM_RSA_COEFFICIENT + std::to_string(i)] =
          i == 1 ? inverse_of(p, before) : inverse_of(before, p);
    before *= p;
    lambda = lcm(lambda, p - 1);
  }
  if (!key.primes.empty()) numbers[OSSL_PKEY_PARAM_RSA_D] = inverse_of(key.e, lambda);
  return numbers;
}

// Chooses the one key that a file means, from all that it holds.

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

void require_within_openssl(u64 modulus_bits, u64 exponent_bits, u64 primes) {
  const auto require = [](bool condition, const std::string& limit, const std::string& found) {
    if (!condition) {
      throw Error(Status::kUsage, fmt::format("OpenSSL takes {}, and this key has {}", limit, found),
                  "--format modulus and --format primes have no such limit");
    }
  };
  require(modulus_bits <= OPENSSL_RSA_MAX_MODULUS_BITS,
          fmt::format("a modulus of at most {} bits", OPENSSL_RSA_MAX_MODULUS_BITS),
          format_count(modulus_bits));
  require(modulus_bits <= OPENSSL_RSA_SMALL_MODULUS_BITS || exponent_bits <= OPENSSL_RSA_MAX_PUBEXP_BITS,
          fmt::format("an exponent of at most {} bits with a modulus of over {}", OPENSSL_RSA_MAX_PUBEXP_BITS,
                      OPENSSL_RSA_SMALL_MODULUS_BITS),
          fmt::format("one of {}", exponent_bits));
  const u64 most_primes = 2 + std::ranges::count_if(std::array<u64, 3>{1024, 4096, 8192},
                                                    [&](u64 bits) { return modulus_bits >= bits; });
  require(primes <= most_primes,
          fmt::format("at most {} primes in a modulus of {} bits", most_primes, modulus_bits),
          std::to_string(primes));
}

std::string format_pem_vartime(const PemKey& key, bool pkcs1) {
  const auto builder = owned<OSSL_PARAM_BLD_free>(OSSL_PARAM_BLD_new());
  const std::map<std::string, mpz_class> numbers = numbers_of(key);
  std::vector<std::unique_ptr<BIGNUM, decltype(&BN_clear_free)>> held;
  for (const auto& [name, number] : numbers) {
    const ConstBytes bytes = bytes_of(limbs_of(number));
    held.push_back(owned<BN_clear_free>(BN_lebin2bn(bytes.data(), static_cast<int>(bytes.size()), nullptr)));
    require_openssl(OSSL_PARAM_BLD_push_BN(builder.get(), name.c_str(), held.back().get()) == 1);
  }
  const auto params = owned<OSSL_PARAM_free>(OSSL_PARAM_BLD_to_param(builder.get()));
  const auto context = owned<EVP_PKEY_CTX_free>(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  const bool secret = !key.primes.empty();
  const int selection = secret ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY;
  EVP_PKEY* made = nullptr;
  require_openssl(EVP_PKEY_fromdata_init(context.get()) == 1 &&
                  EVP_PKEY_fromdata(context.get(), &made, selection, params.get()) == 1);
  const auto rsa = owned<EVP_PKEY_free>(made);

  const char* structure = pkcs1 ? "type-specific" : (secret ? "PrivateKeyInfo" : "SubjectPublicKeyInfo");
  const auto encoder =
      owned<OSSL_ENCODER_CTX_free>(OSSL_ENCODER_CTX_new_for_pkey(made, selection, "PEM", structure, nullptr));
  u8* data = nullptr;
  std::size_t size = 0;
  require_openssl(OSSL_ENCODER_to_data(encoder.get(), &data, &size) == 1);
  const std::string text(data, data + size);
  OPENSSL_clear_free(data, size);
  return key.params ? fmt::format("{}{}{}\n", text, kPemParamsLabel, to_text(key.params->to_json())) : text;
}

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
