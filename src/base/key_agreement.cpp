#include "base/key_agreement.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace pqrsa {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Key key_of(decltype(&EVP_PKEY_new_raw_public_key) make, const Digest& bytes) {
  Key key(make(EVP_PKEY_X25519, nullptr, bytes.data(), bytes.size()), EVP_PKEY_free);
  CHECK(key != nullptr);
  return key;
}

}  // namespace

std::string KeyAgreement::public_hex() const {
  Digest value{};
  std::size_t size = value.size();
  CHECK(EVP_PKEY_get_raw_public_key(key_of(EVP_PKEY_new_raw_private_key, secret_.bytes).get(), value.data(),
                                    &size) == 1);
  return to_hex(value);
}

Secret KeyAgreement::shared_with(std::string_view public_hex) const {
  Digest value{};
  CHECK(from_hex(value, public_hex));
  const Key ours = key_of(EVP_PKEY_new_raw_private_key, secret_.bytes),
            theirs = key_of(EVP_PKEY_new_raw_public_key, value);
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      EVP_PKEY_CTX_new(ours.get(), nullptr), EVP_PKEY_CTX_free);
  Secret shared;
  std::size_t size = shared.bytes.size();
  CHECK(context && EVP_PKEY_derive_init(context.get()) == 1 &&
        EVP_PKEY_derive_set_peer(context.get(), theirs.get()) == 1 &&
        EVP_PKEY_derive(context.get(), shared.bytes.data(), &size) == 1);
  return shared;
}

}  // namespace pqrsa
