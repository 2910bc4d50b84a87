#include "math/arith/power.h"

#include "base/clock.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

ON_EVERY_KERNEL(Powers);

mpz_class random_odd(u64 bits, u64 seed) {
  return (to_mpz(random_limbs(ceil_div(bits, 64), seed)) % (mpz_class(1) << bits)) |
         mpz_class(1) << (bits - 1) | 1;
}

void expect_as_gmp(u64 base, const std::vector<Power>& powers) {
  std::vector<mpz_class> expected(powers.size());
  for (u64 i = 0; i < powers.size(); ++i) {
    mpz_powm(expected[i].get_mpz_t(), mpz_class(base).get_mpz_t(), powers[i].exponent.get_mpz_t(),
             powers[i].modulus.get_mpz_t());
  }
  for (const PowerWay way : power_ways()) {
    if (way == PowerWay::kGmp && power_ways().size() > 1) continue;
    const std::vector<mpz_class> results = powers_vartime(base, powers, way);
    for (u64 i = 0; i < powers.size(); ++i)
      EXPECT_TRUE(results[i] == expected[i]) << name_of(way) << ", base " << base << ", entry " << i;
  }
}

TEST_P(Powers, FullSizeInEveryLane) {
  const bool plain = GetParam()->name.starts_with("plain");  // These are slow.
  for (const u64 bits : {512, 1024, 2048, 4096})
    expect_as_gmp(2, sample_powers(lanes_of(power_ways()[0]), bits, plain ? 256 : bits));
}

TEST_P(Powers, MixedSizesOnBothSidesOfEachLimit) {
  std::vector<Power> powers;
  for (const u64 bits : {64, 256, 512, 513, 1024, 1024, 1025, 2048, 2048, 2049, 3001, 4095, 4096, 4097, 4096,
                         4096, 4096, 4096, 8192}) {
    powers.push_back({random_odd(100, bits) >> (powers.size() * 6), random_odd(bits, powers.size())});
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

TEST(PowerWays, TimingPassesOverASlowWay) {
  static const LaneFunctions& good = *test_kernels()[0]->code;
  LaneFunctions slow = good;
  slow.power = [](const PowerArgs& job) {
    good.power(job);
    sleep_seconds(0.005);
  };
  const Kernel kernel{"slow", [] { return true; }, &slow};
  use_kernel(kernel);
  EXPECT_EQ(fastest_power_way(64), PowerWay::kGmp);
  use_kernel(find_kernel("auto"));
}

}  // namespace
}  // namespace pqrsa
