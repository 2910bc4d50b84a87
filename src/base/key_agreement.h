// X25519, for two parties that need a key and can be overheard.
#pragma once

#include "base/crypto.h"

namespace pqrsa {

class KeyAgreement {
 public:
  KeyAgreement() : secret_(Secret::random()) {}

  std::string public_hex() const;
  // What the other party gets from this one's public value. Derive keys from it.
  Secret shared_with(std::string_view public_hex) const;

 private:
  Secret secret_;
};

}  // namespace pqrsa
