// The shape of one transform: its primes, its digits and its matrix.
#pragma once

#include "arith/ntt_primes.h"

namespace pqrsa {

struct NttPlan {
  u64 primes = 0;
  u64 digit_bits = 0;
  u64 rows = 0, row_values = 0;  // Powers of two.
  u64 used_rows = 0;             // The rest are never computed, so the cost has no jump at a power of two.

  // For the whole product of operands of these sizes.
  static NttPlan whole(u64 a_limbs, u64 b_limbs);

  // For their product modulo 2^(64 limbs()) - 1, where limbs() is at least `least_limbs` and either size.
  static NttPlan wrapped(u64 a_limbs, u64 b_limbs, u64 least_limbs);

  // The cheaper of the two for limbs [first, first + count) of the product.
  static NttPlan middle(u64 a_limbs, u64 b_limbs, u64 first, u64 count);

  // The same transform with another number of rows, of which enough are used to cover `product_limbs`.
  NttPlan with_rows(u64 count, u64 product_limbs) const;

  u64 length() const { return rows * row_values; }
  u64 used_values() const { return used_rows * row_values; }
  u64 limbs_of(u64 values) const { return values / kNttGroup * digit_bits; }
  u64 row_limbs() const { return limbs_of(row_values); }
  u64 limbs() const { return limbs_of(length()); }
  u64 cost() const { return primes * used_values(); }
};

// How many rows a transform of this length gets in memory.
u64 rows_in_memory(u64 length);

}  // namespace pqrsa
