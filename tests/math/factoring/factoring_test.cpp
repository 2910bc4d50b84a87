#include <cmath>
#include <numbers>

#include "math/factoring/attack_costs.h"
#include "math/factoring/methods.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

TEST(Dickman, HasItsKnownValues) {
  const auto rho = [](double u) { return std::exp2(dickman_log2(u)); };
  EXPECT_EQ(rho(0.5), 1);
  EXPECT_NEAR(rho(1.5), 1 - std::log(1.5), 1e-12);
  EXPECT_NEAR(rho(2), 1 - std::numbers::ln2, 1e-12);
  EXPECT_NEAR(rho(5) / 3.5472470e-4, 1, 1e-7);
  EXPECT_NEAR(rho(10) / 2.7701718e-11, 1, 1e-7);
  EXPECT_NEAR(rho(100) / 1.0006e-229, 1, 1e-3);
}

TEST(Ring, AgreesWithGmpOnBothReductions) {
  for (const u64 limbs : {1, 2, 95, 96, 700}) {
    for (const mpz_class& n :
         {to_mpz(all_ones(limbs)), mpz_class(to_mpz(random_limbs(limbs, limbs)) >> 40 | 1)}) {
      const Ring ring(n);
      RingValue x = ring(-3), fifth = ring(-243);
      for (int i = 0; i < 20; ++i) {
        x = square(x);
        fifth = square(fifth);
      }
      EXPECT_TRUE(square(square(x)) * x == fifth) << limbs;
      EXPECT_TRUE((x + ring(7)) * (x - ring(7)) == square(x) - ring(49)) << limbs;
      EXPECT_TRUE(ring(255).gcd_with_modulus() == gcd(n, 255)) << limbs;
    }
  }
}

// Counts the points of y^2 = x^3 + 2 (1 + d) x^2 + (1 - d)^2 x, which is the same curve.
i64 curve_order(const Ring& ring, const EdwardsPoint& point) {
  const i64 p = ring.modulus().get_si();
  i64 d = 0, order = p + 1;
  while (d < p && square(point.x) + square(point.y) - square(point.z) != ring(d) * square(point.t)) ++d;
  for (i64 x = 0; x < p; ++x)
    order +=
        mpz_si_kronecker(((x * x + 2 * (1 + d) * x + (1 - d) * (1 - d)) % p) * x, ring.modulus().get_mpz_t());
  return order;
}

TEST(Curves, HaveTwelveTorsionPoints) {
  const Ring ring(10007);
  for (u64 index = 0; index < 12; ++index) {
    const EdwardsPoint point = EdwardsPoint::on_curve(ring, index);
    const i64 order = curve_order(ring, point);
    EXPECT_EQ(order % 12, 0) << index;
    EXPECT_TRUE(multiple_of(point, order).neutral_test() == ring(0)) << index;
    EXPECT_TRUE(multiple_of(point, order + 1).neutral_test() != ring(0)) << index;
  }
}

TEST(Stages, WindowsGiveTheSameMultiple) {
  const Ring ring(to_mpz(random_limbs(3, 1)) | 1);
  const EdwardsPoint point = EdwardsPoint::on_curve(ring, 5);
  const mpz_class a = to_mpz(random_limbs(15, 2)), b = 1 << 29 | 6;
  const EdwardsPoint once = multiple_of(point, a * b * 1024),
                     again = multiple_of(multiple_of(multiple_of(point, b), a), 1024);
  EXPECT_TRUE(once.x * again.z == again.x * once.z && once.y * again.z == again.y * once.z);
  EXPECT_TRUE(once.shares_curve_with(point));
  EXPECT_FALSE(once.shares_curve_with(EdwardsPoint::on_curve(ring, 6)));
}

// For p = 2q + 1 the first stage leaves a point of order q.
TEST(Stages, TheSecondFindsEveryPrimeBetweenTheBounds) {
  constexpr Bounds kBounds{20, 30000};
  u64 tried = 0;
  for_primes(kBounds.b1, kBounds.b2 + 2000, [&](u64 q) {
    if (!is_known_prime(2 * q + 1) || (q > kBounds.b2 && q < kBounds.b2 + kBounds.giant_step())) return;
    EXPECT_EQ(try_conic(Ring(2 * q + 1), 1, kBounds) != 1, q <= kBounds.b2) << q;
    ++tried;
  });
  EXPECT_GT(tried, 400);
}

TEST(Rho, FindsAFactorInAboutItsRootOfSteps) {
  const Ring ring(1000003 * ((mpz_class(1) << 127) - 1));
  EXPECT_TRUE(try_rho(ring, 10) == 1);
  EXPECT_TRUE(try_rho(ring, 4000) == 1000003);
}

}  // namespace
}  // namespace pqrsa
