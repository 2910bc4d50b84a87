#include "storage/formats/pem_bundle.h"

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

#include "storage/formats/text.h"

namespace pqrsa {
namespace {

constexpr u64 kMostKeys = 1000;

// Formats that OpenSSL has no decoder for. Their marks serve only to name them.
struct Foreign {
  std::string_view mark;
  const char *kind, *hint;
};
constexpr const char* kSshPublicHint = "`ssh-keygen -e -m PKCS8 -f FILE` converts an RSA one";
constexpr std::array kForeign{
    Foreign{"OPENSSH PRIVATE KEY", "an OpenSSH private key",
            "`ssh-keygen -p -m PEM -f COPY` converts a copy of an RSA one"},
    Foreign{"ssh-rsa AAAA", "an OpenSSH public key", kSshPublicHint},
    Foreign{"ssh-ed25519 AAAA", "an OpenSSH Ed25519 public key", ""},
    Foreign{"ecdsa-sha2-", "an OpenSSH EC key", ""},
    Foreign{"BEGIN SSH2 ", "an SSH2 key", "`ssh-keygen -i -f FILE` converts it to OpenSSH's form"},
    Foreign{"PuTTY-User-Key-File", "a PuTTY key",
            "`puttygen FILE -O private-openssh -o PEM` converts an RSA one"},
    Foreign{"-----BEGIN PGP ", "an OpenPGP block", "export its RSA key as PKCS #8"},
    Foreign{"\"kty\"", "a JSON Web Key", "convert it to PKCS #8"},
    Foreign{"<RSAKeyValue", "a key in XML", "convert it to PKCS #8"},
    Foreign{"pqrsa public key ", "pqrsa's own public key", "give it as --key; it needs no import"},
    Foreign{"pqrsa secret key ", "pqrsa's own secret key", "give it as --key; it needs no import"},
};

std::optional<FoundKey> foreign_key(std::string_view text) {
  for (const Foreign& foreign : kForeign) {
    if (text.find(foreign.mark) != std::string_view::npos)
      return FoundKey{.secret = true, .kind = foreign.kind, .hint = foreign.hint};
  }
  return std::nullopt;
}

FoundKey encrypted(const char* what, const char* command) {
  return {.secret = true,
          .kind = fmt::format("{} that is encrypted under a passphrase", what),
          .hint = fmt::format("`openssl {} -in FILE -out PLAIN` takes that off", command)};
}

bool is_secret(const EVP_PKEY* key) {
  OSSL_PARAM* all = nullptr;
  EVP_PKEY_todata(key, EVP_PKEY_KEYPAIR, &all);
  const auto params = if_any<OSSL_PARAM_free>(all);
  return OSSL_PARAM_locate(all, OSSL_PKEY_PARAM_RSA_D) != nullptr ||
         OSSL_PARAM_locate(all, OSSL_PKEY_PARAM_PRIV_KEY) != nullptr;
}

// Takes the key over. `holder` is what a public one came in.
FoundKey described(EVP_PKEY* key, const char* holder = "public key") {
  if (key == nullptr) return {.kind = fmt::format("a {} whose algorithm OpenSSL does not know", holder)};
  const bool secret = is_secret(key);
  const char* name = EVP_PKEY_get0_type_name(key);
  std::string type = name != nullptr ? name : "unknown";
  if (type.starts_with("ED")) type[1] = 'd';
  return {{key, EVP_PKEY_free},
          secret,
          fmt::format("{} {} {}", type[0] == 'D' ? "a" : "an", type, secret ? "private key" : holder)};
}

FoundKey certified(X509* certificate) {
  FoundKey found = described(X509_get_pubkey(certificate), "certificate");
  X509_up_ref(certificate);
  found.certificate.reset(certificate, X509_free);
  return found;
}

template <auto Decode, auto Free>
auto decoded(ConstBytes der) {
  const u8* data = der.data();
  return if_any<Free>(Decode(nullptr, &data, std::ssize(der)));
}

EVP_PKEY* bare_key(ConstBytes der, const char* type) {
  EVP_PKEY* key = nullptr;
  const auto decoder = owned<OSSL_DECODER_CTX_free>(
      OSSL_DECODER_CTX_new_for_pkey(&key, "DER", nullptr, type, 0, nullptr, nullptr));
  const u8* data = der.data();
  std::size_t size = der.size();
  OSSL_DECODER_from_data(decoder.get(), &data, &size);
  return key;
}

std::vector<FoundKey> keys_in_archive(PKCS12* archive) {
  EVP_PKEY* key = nullptr;
  X509* own = nullptr;
  STACK_OF(X509)* others = nullptr;
  if (PKCS12_parse(archive, "", &key, &own, &others) != 1)
    return {encrypted("a PKCS #12 archive", "pkcs12 -nodes")};
  std::vector<FoundKey> found;
  if (key != nullptr) found.push_back(described(key));
  for (int i = 0; i < sk_X509_num(others); ++i) found.push_back(certified(sk_X509_value(others, i)));
  X509_free(own);
  sk_X509_pop_free(others, X509_free);
  return found;
}

// None if no decoder takes it.
std::vector<FoundKey> keys_in_der(ConstBytes der) {
  if (const auto certificate = decoded<d2i_X509, X509_free>(der)) return {certified(certificate.get())};
  if (const auto request = decoded<d2i_X509_REQ, X509_REQ_free>(der))
    return {described(X509_REQ_get_pubkey(request.get()), "certificate request")};
  if (decoded<d2i_X509_SIG, X509_SIG_free>(der)) return {encrypted("a private key", "pkey")};
  if (const auto archive = decoded<d2i_PKCS12, PKCS12_free>(der)) return keys_in_archive(archive.get());
  std::vector<FoundKey> found;
  if (const auto chain = decoded<d2i_PKCS7, PKCS7_free>(der);
      chain && PKCS7_type_is_signed(chain.get()) && chain->d.sign != nullptr) {
    for (int i = 0; i < sk_X509_num(chain->d.sign->cert); ++i)
      found.push_back(certified(sk_X509_value(chain->d.sign->cert, i)));
    return found;
  }
  // RSA first, since its public key in PKCS #1 is two integers, as the parameters of DH are.
  for (const char* type : {"RSA", static_cast<const char*>(nullptr)}) {
    if (EVP_PKEY* key = bare_key(der, type)) return {described(key)};
  }
  if (decoded<d2i_PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>(der))
    return {
        {.secret = true, .kind = "a private key that is damaged, or whose algorithm OpenSSL does not know"}};
  if (decoded<d2i_X509_PUBKEY, X509_PUBKEY_free>(der)) return {described(nullptr)};
  return found;
}

u64 count_ends(const std::string& text) {
  std::istringstream lines(text);
  u64 count = 0;
  for (std::string line; std::getline(lines, line);)
    count += line.starts_with('-') && line.find("-----END ") != std::string::npos ? 1 : 0;
  return count;
}

class Bundle {
 public:
  explicit Bundle(const std::string& source) : source_(source) {}

  std::vector<FoundKey> keys;

  // False unless the bytes begin with an object that holds a key.
  bool read_der(std::string_view bytes) {
    while (bytes.find_first_not_of(std::string_view(" \r\n\0", 4)) != std::string_view::npos) {
      const u8 *first = bytes_of(bytes).data(), *content = first;
      long length = 0;
      int tag = 0, kind = 0;
      const int form = ASN1_get_object(&content, &length, &tag, &kind, std::ssize(bytes));
      const u64 size = form == V_ASN1_CONSTRUCTED ? content - first + length : bytes.size();
      if (!add(keys_in_der({first, size}))) {
        if (keys.empty()) return false;
        throw damaged("DER");
      }
      bytes.remove_prefix(size);
    }
    return !keys.empty();
  }

  void read_pem(const std::string& text) {
    const auto bio = owned<BIO_free>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
    for (u64 start = 0, first_key = 0;;) {
      char *label = nullptr, *header = nullptr;
      u8* data = nullptr;
      long size = 0;
      ERR_clear_error();
      const bool read = PEM_read_bio(bio.get(), &label, &header, &data, &size) == 1;
      const bool ended = !read && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
      const u64 end = text.size() - BIO_ctrl_pending(bio.get());
      const std::string passed = text.substr(start, end - start);
      // Any other END belongs to a block that was taken for comments.
      if ((!read && !ended) || count_ends(passed) != (read ? 1 : 0)) throw damaged("PEM");
      if (first_key < keys.size()) keys[first_key].comments += passed;
      if (!read) return;
      first_key = keys.size();
      const std::string name = label, fields = header, der(data, data + size);
      OPENSSL_free(label);
      OPENSSL_free(header);
      OPENSSL_clear_free(data, size);
      read_block(name, fields, bytes_of(der));
      if (start == 0 && !keys.empty()) keys[0].comments = passed;
      start = end;
    }
  }

  Error damaged(const std::string& form) const {
    return {Status::kUsage, fmt::format("{} has damaged {}", source_, form),
            form == "DER" ? "copy it again, as a binary file"
                          : "each block needs its BEGIN and END lines and its line breaks; copy it again"};
  }

 private:
  bool add(const std::vector<FoundKey>& found) {
    keys.insert(keys.end(), found.begin(), found.end());
    if (keys.size() > kMostKeys)
      throw Error(Status::kUsage, fmt::format("{} holds more than {} keys", source_, kMostKeys),
                  "give only the one that you mean");
    return !found.empty();
  }

  // Parameters, revocation lists and the like hold no key.
  void read_block(const std::string& label, std::string header, ConstBytes der) {
    if (!label.ends_with("KEY") && label.find("CERTIFICATE") == std::string::npos &&
        label != PEM_STRING_PKCS7)
      return;
    EVP_CIPHER_INFO cipher{};
    if (const auto foreign = foreign_key(label)) {
      add({*foreign});
    } else if (PEM_get_EVP_CIPHER_INFO(header.data(), &cipher) == 1 && cipher.cipher != nullptr) {
      add({encrypted("a private key", "pkey")});
    } else if (!add(keys_in_der(der))) {
      throw damaged("PEM");
    }
  }

  const std::string& source_;
};

// OpenSSL takes neither indented lines, as in YAML or mail, nor the mark of a file that was appended.
std::string with_plain_lines(const std::string& text) {
  std::string plain = "\n";
  for (u64 i = 0; i < text.size(); ++i) {
    if (text.compare(i, kByteOrderMark.size(), kByteOrderMark) == 0) {
      i += kByteOrderMark.size() - 1;
    } else if (text[i] == '\r') {
      if (text[i + 1] != '\n') plain += '\n';
    } else if (plain.back() != '\n' || (text[i] != ' ' && text[i] != '\t')) {
      plain += text[i];
    }
  }
  return plain + "\n";
}

}  // namespace

std::vector<FoundKey> keys_in(std::string bytes, const std::string& source) {
  Bundle bundle(source);
  if (bundle.read_der(bytes)) return bundle.keys;
  const bool begins_as_der = bytes.starts_with("\x30\x81") || bytes.starts_with("\x30\x82");
  const std::string text = with_plain_lines(from_utf16(std::move(bytes)));
  try {
    bundle.read_pem(text);
  } catch (const Error&) {
    if (!bundle.keys.empty() || !foreign_key(text)) throw;
  }
  if (!bundle.keys.empty()) return bundle.keys;
  if (const auto foreign = foreign_key(text)) return {*foreign};
  if (begins_as_der) throw bundle.damaged("DER");
  return {};
}

}  // namespace pqrsa
