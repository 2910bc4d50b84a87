#include "arith/power.h"

#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

ON_EVERY_KERNEL(Powers);

mpz_class random_odd(u64 bits, u64 seed) {
  return (to_mpz(random_limbs(ceil_div(bits, 64), seed)) % (mpz_class(1) << bits)) |
         mpz_class(1) << (bits - 1) | 1;
}

void expect_as_gmp(u64 base, const std::vector<Power>& powers) {
  const std::vector<mpz_class> results = powers_vartime(base, powers);
  for (u64 i = 0; i < powers.size(); ++i) {
    mpz_class expected;
    mpz_powm(expected.get_mpz_t(), mpz_class(base).get_mpz_t(), powers[i].exponent.get_mpz_t(),
             powers[i].modulus.get_mpz_t());
    EXPECT_TRUE(results[i] == expected) << "base " << base << ", entry " << i;
  }
}

TEST_P(Powers, FullSizeInEveryLane) {
  std::vector<Power> powers;
  for (u64 seed = 0; seed < power_lanes(4096); ++seed)
    powers.push_back({random_odd(4096, seed) - 1, random_odd(4096, seed)});
  expect_as_gmp(2, powers);
}

TEST_P(Powers, MixedSizesOnBothSidesOfEachLimit) {
  std::vector<Power> powers;
  for (const u64 bits : {256, 1535, 1536, 2048, 3001, 4095, 4096, 4097, 4096, 4096, 4096, 4096, 8192}) {
    powers.push_back({random_odd(200, bits) >> (powers.size() * 17), random_odd(bits, powers.size())});
  }
  expect_as_gmp(2, powers);
  expect_as_gmp(3, powers);
}

TEST_P(Powers, AModulusThatSharesAFactorWithTheRadix) {
  const mpz_class factor("8831418697");
  ASSERT_EQ(((mpz_class(1) << 4224) + 2) % factor, 0);
  expect_as_gmp(
      2, {{random_odd(100, 1), factor * random_odd(4060, 2)}, {random_odd(100, 3), random_odd(4096, 4)}});
}

}  // namespace
}  // namespace pqrsa
