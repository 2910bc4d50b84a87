// The keys that a file in PEM or DER holds, of whatever kind, as OpenSSL's decoders find them.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <vector>

namespace pqrsa {

struct FoundKey {
  std::shared_ptr<EVP_PKEY> key;  // Null if OpenSSL cannot open it.
  bool secret = false;
  std::string kind;  // As in "an EC private key".
  std::string hint;  // For one that cannot be opened.
  std::shared_ptr<X509> certificate;
  std::string comments;  // The text around its PEM block, up to the next.
};

// Throws an Error that names `source` if any part is damaged, since that part may be the key that was meant.
std::vector<FoundKey> keys_in(std::string bytes, const std::string& source);

}  // namespace pqrsa
