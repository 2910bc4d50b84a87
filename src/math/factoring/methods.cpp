#include "math/factoring/methods.h"

#include <cmath>

#include "base/error.h"

namespace pqrsa {
namespace {

// Torsion makes 12 divide a curve's order, on top of its usual share of small primes.
mpz_class first_stage_multiplier(const Bounds& bounds) { return 12 * smooth_multiplier(bounds.b1); }

// A proper divisor of n, all of which `method` finds within `bounds`; or 1.
mpz_class proper_divisor(const mpz_class& n, const Method& method, const Bounds& bounds) {
  constexpr u64 kSpareCurves = 200;
  mpz_class root;
  for (u64 k = 2; mpz_perfect_power_p(n.get_mpz_t()) != 0; ++k) {
    if (mpz_root(root.get_mpz_t(), n.get_mpz_t(), k) != 0) return root;
  }
  const Ring ring(n);
  for (u64 low = 0, high = bounds.b2; high - low > 1;) {
    const u64 middle = std::max(low + 1, static_cast<u64>(std::sqrt(real(low + 1) * real(high - 1))));
    mpz_class found = method(ring, {std::min(middle, bounds.b1), middle});
    if (found != 1 && found != n) return found;
    (found == 1 ? low : high) = middle;
  }
  for (u64 index = 0; index < kSpareCurves; ++index) {
    const u64 b1 = std::min(bounds.b1, 8 * (index + 1));
    mpz_class found = try_curve(ring, index, {b1, 50 * b1});
    if (found != 1 && found != n) return found;
  }
  return 1;
}

}  // namespace

std::vector<mpz_class> divide_by_small_primes(mpz_class& n) {
  constexpr u64 kBound = u64{1} << kTrialBits;
  const mpz_class small = gcd(n, mpz_class::primorial(kBound));
  std::vector<mpz_class> factors;
  for_primes(1, kBound, [&](u64 prime) {
    if (mpz_divisible_ui_p(small.get_mpz_t(), prime) != 0) factors.emplace_back(prime);
  });
  for (mpz_class part = small; part != 1; part = gcd(n, part * part)) n /= part;
  return factors;
}

mpz_class try_rho(const Ring& ring, u64 steps) {
  const RingValue ten = ring(10);
  RingValue slow = ring(1), fast = ring(11), product = slow;
  for (u64 step = 0; step < steps; ++step) {
    product = product * (fast - slow);
    slow = square(slow) + ten;
    fast = square(square(fast) + ten) + ten;
  }
  return product.gcd_with_modulus();
}

mpz_class try_conic(const Ring& ring, i64 delta, const Bounds& bounds) {
  const ConicPoint start{ring(4), ring(1), ring(delta)};
  return second_stage(multiple_of(start, first_stage_multiplier(bounds)), bounds).gcd_with_modulus();
}

mpz_class try_curve(const Ring& ring, u64 index, const Bounds& bounds) {
  const EdwardsPoint start = EdwardsPoint::on_curve(ring, index),
                     end = multiple_of(start, first_stage_multiplier(bounds));
  if (!end.shares_curve_with(start)) throw WrongResult("a point has left its curve");
  return second_stage(end, bounds).gcd_with_modulus();
}

bool is_known_prime(const mpz_class& n) {
  return bit_length(limbs_of(n)) <= kMostTestedBits && mpz_probab_prime_p(n.get_mpz_t(), 24) != 0;
}

std::vector<mpz_class> find_factors(const Ring& ring, const Method& method, const Bounds& bounds) {
  std::vector<mpz_class> factors, pending{method(ring, bounds)};
  while (!pending.empty()) {
    const mpz_class n = std::move(pending.back());
    pending.pop_back();
    if (n == 1) continue;
    const mpz_class divisor = is_known_prime(n) ? 1 : proper_divisor(n, method, bounds);
    if (divisor == 1) {
      factors.push_back(n);
    } else {
      pending.insert(pending.end(), {divisor, n / divisor});
    }
  }
  return factors;
}

}  // namespace pqrsa
