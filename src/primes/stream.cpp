#include "primes/stream.h"

#include <numbers>
#include <utility>

#include "base/threads.h"

namespace pqrsa {

Streams Streams::of(const Secret& seed, const KeyParams& params) {
  KeyParams owner = params;
  if (params.stream_primes != 0) owner.primes = std::exchange(owner.stream_primes, 0);
  return {.key = seed.derive("pqrsa stream 1\n" + owner.lines()), .prime_bits = params.prime_bits};
}

double Streams::candidates_per_prime() const { return real(prime_bits) * std::numbers::ln2 / 3; }

bool StreamReader::read(Limbs out, u64 stream, u64 position) {
  keystream_.read(writable_bytes_of(out), stream, position * ceil_div(bits_, 128));
  const u64 top_bit = u64{1} << ((bits_ - 1) % kLimbBits);
  out.back() = (out.back() & (top_bit - 1)) | top_bit;

  u128 limb_sum = 0;  // 2^64 is 1 mod 3.
  for (const u64 limb : out) limb_sum += limb;
  const u64 mod3 = (static_cast<u64>(limb_sum) % 3 + static_cast<u64>(limb_sum >> 64)) % 3;
  const u64 mod6 = (4 * mod3 + 3 * (out[0] & 1)) % 6;
  mpn_add_1(out.data(), out.data(), mp_size(out.size()), 5 - mod6);
  return (out.back() & top_bit) != 0;
}

mpz_class StreamReader::read(u64 stream, u64 position) {
  Natural candidate(ceil_div(bits_, kLimbBits));
  read(candidate, stream, position);
  return to_mpz(candidate);
}

void StreamReader::read_next_prime_vartime(Limbs out, u64 stream, u64 position) {
  while (!read(out, stream, position) || mpz_probab_prime_p(to_mpz(out).get_mpz_t(), 1) == 0) ++position;
}

Natural regenerate_primes(const Streams& streams, u64 first, std::span<const Hint> hints) {
  const u64 width = streams.prime_limbs();
  Natural primes(hints.size() * width);
  parallel_ranges(hints.size(), [&](u64 begin, u64 end) {
    StreamReader reader(streams);
    for (u64 i = begin; i < end; ++i) {
      const Limbs prime = primes.slice(i * width, width);
      if (hints[i] == kFarHint) {
        reader.read_next_prime_vartime(prime, first + i, kFarHint);
      } else {
        reader.read(prime, first + i, hints[i]);
      }
    }
  });
  return primes;
}

}  // namespace pqrsa
