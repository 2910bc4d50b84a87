// The shape of one transform: its primes, its digits and its matrix.
#pragma once

#include <algorithm>

#include "math/arith/ntt_primes.h"

namespace pqrsa {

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
