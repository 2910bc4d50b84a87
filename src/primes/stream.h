// Candidate streams and hints, as docs/streams.md defines them. The definition can never change.
#pragma once

#include <span>

#include "arith/natural.h"
#include "base/crypto.h"
#include "primes/key_params.h"

namespace pqrsa {

// A prime's position in its stream, or kFarHint for "the first prime from this position on".
// An 8192-bit prime lies that far out with a chance of 10^-15.
using Hint = u16;
constexpr u64 kFarHint = 0xffff;

// The streams of one key. Secret: the key and every candidate.
struct Streams {
  Secret key;
  u64 prime_bits;

  static Streams of(const Secret& seed, const KeyParams& params);
  u64 prime_limbs() const { return ceil_div(prime_bits, kLimbBits); }

  // The expected number of candidates for one prime: one in three numbers that are 5 mod 6 is as likely.
  double candidates_per_prime() const;
};

// Reads candidates. One object serves one thread.
class StreamReader {
 public:
  explicit StreamReader(const Streams& streams) : keystream_(streams.key), bits_(streams.prime_bits) {}

  // Fills prime_limbs() limbs. False if the step to 5 mod 6 made the candidate one bit too long.
  bool read(Limbs out, u64 stream, u64 position);
  mpz_class read(u64 stream, u64 position);

  // The first prime from `position` on, found by plain testing.
  void read_next_prime_vartime(Limbs out, u64 stream, u64 position);

 private:
  Keystream keystream_;
  u64 bits_;
};

// The primes of streams first, first + 1 and so on, side by side.
Natural regenerate_primes(const Streams& streams, u64 first, std::span<const Hint> hints);

}  // namespace pqrsa
