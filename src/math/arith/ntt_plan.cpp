#include "math/arith/ntt_plan.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "math/arith/tuning.h"

namespace pqrsa {
namespace {

constexpr u64 kLeastLength = 2 * kNttGroup;

u64 digits(u64 limbs, u64 digit_bits) { return ceil_div(limbs * kLimbBits, digit_bits); }

// Two operands can have one digit more apart than together.
bool fits(u64 primes, u64 digit_bits, u64 shorter_limbs) {
  return coefficients_fit(primes, digit_bits, digits(shorter_limbs, digit_bits) + 1);
}

// Less than kNttLeastDigitBits if these primes cannot hold the product.
u64 widest_digit(u64 primes, u64 shorter_limbs) {
  u64 bits = primes * kNttPrimeBits / 2 - 1;
  while (bits >= kNttLeastDigitBits && !fits(primes, bits, shorter_limbs)) --bits;
  return bits;
}

NttPlan of_length(u64 primes, u64 digit_bits, u64 values) {
  const u64 length = std::bit_ceil(std::max(values, kLeastLength));
  CHECK(length <= u64{1} << kNttMostLog2);
  const u64 rows = rows_in_memory(length);
  return {primes, digit_bits, rows, length / rows, rows};
}

}  // namespace

u64 rows_in_memory(u64 length) {
  // More rows truncate more finely and share out better; fewer make longer runs in memory.
  constexpr u64 kFewestRows = 16, kFineRows = 64, kMostRows = 512, kShortRow = 512;
  const u64 for_truncation = std::clamp(length / kShortRow, kFewestRows, kFineRows);
  return std::min(std::clamp(length / tuning.row_values, for_truncation, kMostRows), length / kNttGroup);
}

NttPlan NttPlan::covering(u64 limbs, u64 short_limbs) {
  const u64 bits = widest_digit(kNttMostPrimes, short_limbs);
  CHECK(bits >= kNttLeastDigitBits);
  // The operands' digits make one coefficient fewer than their count, and so at most this many.
  const NttPlan plan = of_length(kNttMostPrimes, bits, digits(limbs, bits));
  return plan.with_rows(plan.rows, limbs);
}

NttPlan NttPlan::with_rows(u64 count, u64 product_limbs) const {
  NttPlan plan{primes, digit_bits, count, length() / count, 0};
  plan.used_rows = ceil_div(product_limbs, plan.row_limbs());
  return plan;
}

NttPlan NttPlan::wrapped(u64 least_limbs, u64 short_limbs) {
  const u64 limbs = std::max(least_limbs, short_limbs);
  NttPlan best;
  for (const u64 primes : {kNttMostPrimes, kNttMostPrimes - 1}) {
    const u64 bits = widest_digit(primes, short_limbs);
    if (bits < kNttLeastDigitBits) continue;
    NttPlan plan = of_length(primes, bits, digits(limbs, bits));
    // A narrower digit makes up to twice the terms, each at most a quarter the size, so it fits too.
    plan.digit_bits = std::max(kNttLeastDigitBits, ceil_div(limbs * kLimbBits, plan.length()));
    if (best.primes == 0 || plan.cost() < best.cost()) best = plan;
  }
  CHECK(best.primes != 0);
  return best;
}

}  // namespace pqrsa
