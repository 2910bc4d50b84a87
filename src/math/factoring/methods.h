// The paper's ring algorithms (section 2), which find the small prime factors of a public N.
#pragma once

#include <gmpxx.h>

#include <functional>
#include <numeric>

#include "base/types.h"
#include "math/factoring/ring.h"

namespace pqrsa {

// The two stages that p - 1, p + 1 and ECM share, for any point of ring.h.

// A point's order is found if its prime powers are at most b1, but for one prime of at most b2.
struct Bounds {
  u64 b1 = 0, b2 = 0;

  u64 giant_step() const;  // A multiple of 6.
};

// The least common multiple of the numbers up to `bound`.
mpz_class smooth_multiplier(u64 bound);

// Calls `each` on the primes above `low` and up to `high`, in order.
void for_primes(u64 low, u64 high, const std::function<void(u64)>& each);

// Rewrites the tops for one bottom, which it returns.
RingValue to_common_bottom(std::vector<Fraction>& fractions);

// k times the point, by sliding windows. k is at least 1.
template <class Point>
Point multiple_of(const Point& point, const mpz_class& k) {
  const auto bit = [&](u64 i) { return static_cast<u64>(mpz_tstbit(k.get_mpz_t(), i)); };
  u64 left = bit_length(limbs_of(k));
  const u64 width = left < 32 ? 1 : left < 1000 ? 4 : 6;
  std::vector<Point> odd{point};
  for (const Point step = point.doubled(); odd.size() < u64{1} << (width - 1);)
    odd.push_back(odd.back() + step);
  std::optional<Point> sum;
  while (left > 0) {
    u64 length = bit(left - 1) != 0 ? std::min(width, left) : 1, window = 0;
    while (length > 1 && bit(left - length) == 0) --length;
    for (; length > 0; --length) {
      window = 2 * window + bit(--left);
      if (sum) sum = sum->doubled(left == 0 || (length == 1 && window != 0));
    }
    if (window != 0) sum = sum ? *sum + odd[window / 2] : odd[window / 2];
  }
  return sum.value_or(point);
}

// A product that is zero modulo each prime where the point's order is a prime between the bounds. Such a
// prime is m D + j or m D - j, with D the giant step and j below D / 2, and one comparison of points tries
// both.
template <class Point>
RingValue second_stage(const Point& point, const Bounds& bounds) {
  constexpr u64 kGiantsAtOnce = 48;
  RingValue product = point.neutral_test();
  if (bounds.b2 <= bounds.b1) return product;
  const u64 step = bounds.giant_step();
  std::vector<Fraction> babies, giants;
  std::vector<u64> place(step / 2 + 1);
  const Point twice_point = point.doubled(), stride = multiple_of(point, step);
  Point walker = point;
  for (u64 j = 1; j < step / 2; j += 2, walker = walker + twice_point) {
    if (std::gcd(j, step) != 1) continue;
    place[j] = babies.size();
    babies.push_back(walker.even());
  }
  const RingValue baby_bottom = to_common_bottom(babies);

  u64 next_giant = 0;
  std::vector<RingValue> scaled(babies.size());
  const auto take_giant_steps = [&] {
    giants.clear();
    for (; giants.size() < kGiantsAtOnce && next_giant <= bounds.b2 / step + 1; ++next_giant) {
      if (next_giant > 0)
        walker = next_giant == 1 ? stride : next_giant == 2 ? stride.doubled() : walker + stride;
      giants.push_back(next_giant == 0 ? point.even_of_neutral() : walker.even());
    }
    const RingValue giant_bottom = to_common_bottom(giants);
    for (Fraction& giant : giants) giant.top = giant.top * baby_bottom;
    for (u64 i = 0; i < babies.size(); ++i) scaled[i] = babies[i].top * giant_bottom;
  };
  std::vector<u64> compared(place.size(), UINT64_MAX);
  for_primes(bounds.b1, bounds.b2, [&](u64 prime) {
    const u64 m = (prime + step / 2) / step, j = std::max(prime, m * step) - std::min(prime, m * step);
    while (m >= next_giant) take_giant_steps();  // NOLINT(bugprone-infinite-loop): it advances next_giant.
    if (std::exchange(compared[j], m) != m)
      product = product * (giants[m + giants.size() - next_giant].top - scaled[place[j]]);
  });
  return product;
}

// The methods.

constexpr u64 kTrialBits = 20;

// Takes the primes below 2^kTrialBits out of n, and lists them.
std::vector<mpz_class> divide_by_small_primes(mpz_class& n);

// These return a divisor of the ring's modulus, which is 1 if they find nothing.
mpz_class try_rho(const Ring& ring, u64 steps);
mpz_class try_conic(const Ring& ring, i64 delta, const Bounds& bounds);  // See ConicPoint.
mpz_class try_curve(const Ring& ring, u64 index, const Bounds& bounds);  // Throws WrongResult on a fault.

// Whether n is a probable prime. One that is too long for a quick test counts as not.
constexpr u64 kMostTestedBits = 16384;
bool is_known_prime(const mpz_class& n);

// One method with all but its bounds fixed. Lower bounds find no more than higher ones.
using Method = std::function<mpz_class(const Ring&, const Bounds&)>;

// The factors that `method` finds. It tells apart those that it finds at once, if need be with other curves,
// so that nearly all are prime.
std::vector<mpz_class> find_factors(const Ring& ring, const Method& method, const Bounds& bounds);

// Whether a number is a perfect power, in about the time of a few products of its size.

// Replaces n by its least root, and returns the exponent, which is 1 unless n was a perfect power.
// n has no prime factor below 2^least_factor_bits, which is at least 2.
u64 take_least_root(mpz_class& n, u64 least_factor_bits);

}  // namespace pqrsa
