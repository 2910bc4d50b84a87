// The keys that a file in PEM or DER holds, of whatever kind, as OpenSSL's decoders find them.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace pqrsa {

// Ownership of OpenSSL's objects.

// Null stays null.
template <auto Free, class Type>
auto if_any(Type* pointer) {
  return std::unique_ptr<Type, decltype(Free)>(pointer, Free);
}

template <auto Free, class Type>
auto owned(Type* pointer) {
  CHECK(pointer != nullptr);
  return if_any<Free>(pointer);
}

// The keys.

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
