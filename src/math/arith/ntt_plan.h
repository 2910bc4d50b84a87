// The exact transform: its primes, and the shape of one product.
#pragma once

#include <algorithm>

#include "math/kernels/ntt.h"

namespace pqrsa {

// The transform's primes, what they can hold, and their tables.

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

// The shape of one transform: its primes, its digits and its matrix.

// A coefficient and its carry reach two limbs further than their digit. So whatever is wrong or missing this
// far below a limb is worth under 2^-64 of it.
constexpr u64 kWindowGuardLimbs = kNttCarryLimbs + 1;

struct NttPlan {
  u64 primes = 0;
  u64 digit_bits = 0;
  u64 rows = 0, row_values = 0;  // Powers of two.
  u64 used_rows = 0;             // The rest are never computed, so the cost has no jump at a power of two.

  // For the whole product of operands of these sizes.
  static NttPlan whole(u64 a_limbs, u64 b_limbs) {
    return covering(a_limbs + b_limbs, std::min(a_limbs, b_limbs));
  }

  // For products of which that many limbs are needed. `short_limbs` is the length of the shorter operand, or
  // for a sum of products, of the shorter ones together.
  static NttPlan covering(u64 limbs, u64 short_limbs);

  // For a product modulo 2^(64 limbs()) - 1, where limbs() is at least `least_limbs`.
  static NttPlan wrapped(u64 least_limbs, u64 short_limbs);

  // The same transform with another number of rows, of which enough are used to cover `product_limbs`.
  NttPlan with_rows(u64 count, u64 product_limbs) const;

  u64 length() const { return rows * row_values; }
  u64 used_values() const { return used_rows * row_values; }
  u64 limbs_of(u64 values) const { return values / kNttGroup * digit_bits; }
  u64 row_limbs() const { return limbs_of(row_values); }
  u64 limbs() const { return limbs_of(length()); }
  u64 cost() const { return primes * used_values(); }  // Also the values that a whole transform has.
  bool operator==(const NttPlan&) const = default;
};

// How many rows a transform of this length gets in memory.
u64 rows_in_memory(u64 length);

}  // namespace pqrsa
