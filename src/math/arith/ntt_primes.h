// The transform's primes, what they can hold, and their tables.
#pragma once

#include "math/kernels/ntt.h"

namespace pqrsa {

constexpr u64 ntt_prime_value(u64 k) { return kNttMultipliers[k] << kNttMostLog2 | 1; }

// A coefficient sums at most `terms` products of two digits, so it is below terms * 2^(2 digit_bits). CRT
// recovers it if that is at most the product of the primes, which exceeds 2^(40 primes) times that of their
// multipliers.
constexpr bool coefficients_fit(u64 primes, u64 digit_bits, u64 terms) {
  u128 multipliers = 1;
  for (u64 k = 0; k < primes; ++k) multipliers *= kNttMultipliers[k];
  const u64 whole_bits = kNttMostLog2 * primes;
  return 2 * digit_bits <= whole_bits ? terms <= multipliers << (whole_bits - 2 * digit_bits)
                                      : terms <= multipliers >> (2 * digit_bits - whole_bits);
}

// The largest product. Its shorter operand has at most half its bits, and 76-bit digits hold it.
constexpr u64 kMostProductBits = u64{1} << 45;
static_assert(coefficients_fit(4, 76, ceil_div(kMostProductBits / 2, 76)));
static_assert(ceil_div(kMostProductBits, 76) + 1 <= u64{1} << kNttMostLog2);

// What the kernels' ranges assume: 2^48 / 1.3 < p < 2^48.
static_assert(ntt_prime_value(0) >> kNttPrimeBits == 0 && 13 * ntt_prime_value(3) > u64{10} << kNttPrimeBits);

const NttPrime& ntt_prime(u64 k);

// For the first `primes` primes, and residues that are 2^length_log2 times too large.
const NttCrt& ntt_crt(u64 primes, u64 length_log2);

}  // namespace pqrsa
