#include "jobs/export.h"

#include "base/threads.h"
#include "store/key_file.h"
#include "store/output.h"

namespace pqrsa {

void export_modulus(const fs::path& out, const fs::path& public_key, bool force) {
  const PublicKey key = PublicKey::open(public_key);
  Output output(out, Access::kUmask, force);
  const u64 bytes = key.info.modulus_bytes();
  Buffer<u8> piece(std::min(bytes, 16 * kHashBlockBytes));
  for (u64 at = 0; at < bytes; at += piece.size()) {
    const Bytes part = piece.slice(0, std::min(piece.size(), bytes - at));
    key.modulus.read(part, at);
    output.file().write(part);
  }
  output.commit();
}

void export_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force) {
  constexpr u64 kPiecePrimes = u64{1} << 15;
  const SecretKey key = SecretKey::open(secret_key);
  const KeyParams& params = key.info().params;
  const Streams streams = Streams::of(key.unlock(seed_file), params);
  Output output(out, Access::kOwner, force);
  const u64 width_bytes = ceil_div(params.prime_bits, 8);
  for (u64 first = 0; first < params.primes; first += kPiecePrimes) {
    const u64 count = std::min(kPiecePrimes, params.primes - first);
    const Natural primes = regenerate_primes(streams, first, key.hints(first, count));
    Buffer<u8> packed(count * width_bytes);
    for (u64 i = 0; i < count; ++i) {
      std::copy_n(&bytes_of(primes)[i * params.prime_limbs() * kLimbBytes], width_bytes,
                  &packed[i * width_bytes]);
    }
    output.file().write(packed);
  }
  output.commit();
}

}  // namespace pqrsa
