#include "math/factoring/methods.h"

#include <gtest/gtest.h>

#include "math/factoring/audit_plan.h"

namespace pqrsa {
namespace {

mpz_class power_of(const mpz_class& root, u64 exponent) {
  mpz_class power;
  mpz_pow_ui(power.get_mpz_t(), root.get_mpz_t(), exponent);
  return power;
}

// Roots on both sides of a word, and neighbours that share the power's low or high bits.
TEST(PerfectPower, AgreesWithGmp) {
  const mpz_class word = mpz_class(1) << 64;
  for (const mpz_class& root : std::vector<mpz_class>{5, 35, word - 59, word + 13, word * word + 51}) {
    for (const u64 exponent : {1, 2, 3, 8, 30, 49, 97}) {
      mpz_class n = power_of(root, exponent);
      for (const mpz_class& step : std::vector<mpz_class>{6, 6 * word}) {
        mpz_class near = n + step;
        const bool expected = mpz_perfect_power_p(near.get_mpz_t()) != 0;
        EXPECT_EQ(take_least_root(near, 2) > 1, expected);
      }
      EXPECT_EQ(take_least_root(n, 2), exponent);
      EXPECT_TRUE(n == root);
    }
  }
}

TEST(PerfectPower, IsNotMisledByANumberThatIsOneModuloAllSmallPrimes) {
  mpz_class n = mpz_class::factorial(5000) + 1;
  EXPECT_EQ(take_least_root(n, 12), 1U);
}

TEST(PerfectPower, ARootTooLongToPrintStillRejects) {
  const mpz_class root = (mpz_class(1) << 521) - 1;
  const Verdict verdict =
      verdict_of(root * root, {{root, "a test"}}, AuditPlan::for_factors(kTrialBits, 1), 65);
  EXPECT_EQ(format_verdict(verdict), "A factor of 521 bits, to the power 2, is too long to print.\n");
  EXPECT_ANY_THROW(reject_if_broken(verdict));
}

}  // namespace
}  // namespace pqrsa
