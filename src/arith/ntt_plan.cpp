#include "arith/ntt_plan.h"

#include <algorithm>
#include <bit>

#include "arith/tuning.h"
#include "base/error.h"

namespace pqrsa {
namespace {

constexpr u64 kLeastLength = 2 * kNttGroup;

u64 digits(u64 limbs, u64 digit_bits) { return ceil_div(limbs * kLimbBits, digit_bits); }

bool fits(u64 primes, u64 digit_bits, u64 shorter_limbs) {
  return coefficients_fit(primes, digit_bits, digits(shorter_limbs, digit_bits));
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

NttPlan NttPlan::whole(u64 a_limbs, u64 b_limbs) {
  const u64 bits = widest_digit(kNttMostPrimes, std::min(a_limbs, b_limbs));
  CHECK(bits >= kNttLeastDigitBits);
  // The operands' digits make one coefficient fewer than their count, and so at most this many.
  const NttPlan plan = of_length(kNttMostPrimes, bits, digits(a_limbs + b_limbs, bits));
  return plan.with_rows(plan.rows, a_limbs + b_limbs);
}

NttPlan NttPlan::with_rows(u64 count, u64 product_limbs) const {
  NttPlan plan{primes, digit_bits, count, length() / count, 0};
  plan.used_rows = ceil_div(product_limbs, plan.row_limbs());
  return plan;
}

NttPlan NttPlan::wrapped(u64 a_limbs, u64 b_limbs, u64 least_limbs) {
  const u64 limbs = std::max({a_limbs, b_limbs, least_limbs});
  NttPlan best;
  for (const u64 primes : {kNttMostPrimes, kNttMostPrimes - 1}) {
    const u64 bits = widest_digit(primes, std::min(a_limbs, b_limbs));
    if (bits < kNttLeastDigitBits) continue;
    NttPlan plan = of_length(primes, bits, digits(limbs, bits));
    // A narrower digit makes up to twice the terms, each at most a quarter the size, so it fits too.
    plan.digit_bits = std::max(kNttLeastDigitBits, ceil_div(limbs * kLimbBits, plan.length()));
    if (best.primes == 0 || plan.cost() < best.cost()) best = plan;
  }
  CHECK(best.primes != 0);
  return best;
}

NttPlan NttPlan::middle(u64 a_limbs, u64 b_limbs, u64 first, u64 count) {
  // What wraps around must land below `first`.
  const u64 total = a_limbs + b_limbs;
  const NttPlan cyclic = wrapped(a_limbs, b_limbs, std::max(first + count, total - std::min(total, first)));
  const NttPlan full = whole(a_limbs, b_limbs);
  return cyclic.cost() < full.cost() ? cyclic : full;
}

}  // namespace pqrsa
