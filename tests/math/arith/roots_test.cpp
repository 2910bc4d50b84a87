#include "math/arith/roots.h"

#include "math/arith/lane_numbers.h"
#include "math/arith/tree.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

ON_EVERY_KERNEL(Roots);

mpz_class next_suitable_prime(mpz_class x) {
  do mpz_nextprime(x.get_mpz_t(), x.get_mpz_t());
  while (x % 3 != 2);
  return x;
}

mpz_class random_prime(u64 bits, u64 seed) {
  return next_suitable_prime(to_mpz(random_limbs(ceil_div(bits, 64), seed)) % (mpz_class(1) << (bits - 2)) +
                             (mpz_class(1) << (bits - 1)));
}

void expect_roots(const mpz_class& p, const std::vector<mpz_class>& values, PowerWay way) {
  const u64 width = limbs_of(p).size();
  Natural primes(values.size() * width), packed(primes.size());
  for (u64 i = 0; i < values.size(); ++i) {
    assign(primes.slice(i * width, width), limbs_of(p));
    assign(packed.slice(i * width, width), limbs_of(values[i]));
  }
  const Natural roots = inverse_roots(packed, primes, bit_length(limbs_of(p)), 3, way);
  for (u64 i = 0; i < values.size(); ++i) {
    const mpz_class y = to_mpz(roots.slice(i * width, width));
    EXPECT_TRUE(y < p && (values[i] == 0 ? y == 0 : y * y * y * values[i] % p == 1)) << i;
  }
}

TEST_P(Roots, OnGmpAndOnLanes) {
  for (const u64 bits : {257, 512, 832, 1216}) {
    const mpz_class p = random_prime(bits, bits);
    for (const PowerWay way : power_ways())
      expect_roots(p, {0, 1, p - 1, p / 7, to_mpz(random_limbs(30, 1)) % p}, way);
  }
}

// The fallback would hide a kernel that is always wrong, so its own answer is checked here.
TEST_P(Roots, TheWindowedKernelIsRightByItself) {
  const LaneFunctions& code = *GetParam()->code;
  ASSERT_EQ(code.windowed_power == nullptr, code.lanes == 1);
  if (code.lanes == 1) return;
  for (const u64 limbs : {8, 16, 32, 64}) {
    const LaneShape& shape = LaneShape::of(64 * limbs);
    const mpz_class& radix = shape.radix;
    LanePowers powers(shape);
    LaneNumbers bases;
    std::vector<mpz_class> moduli, expected(code.lanes);
    for (u64 lane = 0, seed = 0; lane < code.lanes; ++seed) {
      const mpz_class n = to_mpz(random_limbs(limbs, seed)) | 1, base = to_mpz(random_limbs(limbs, ~seed)),
                      exponent = to_mpz(random_limbs(4, seed));
      mpz_class inverse;
      if (mpz_invert(inverse.get_mpz_t(), n.get_mpz_t(), radix.get_mpz_t()) == 0) continue;
      powers.set(lane, limbs_of(n), limbs_of(radix - inverse), limbs_of(radix % n), limbs_of(exponent));
      bases.set(shape, lane, limbs_of(base * radix % n));
      mpz_powm(expected[lane++].get_mpz_t(), base.get_mpz_t(), exponent.get_mpz_t(), n.get_mpz_t());
      moduli.push_back(n);
    }
    Buffer<double> table(kPowerTableEntries * kPowerPoints * kMostLanes);
    for (const PowerForm form : {PowerForm::kFewestOperations, PowerForm::kFewestMultiplies}) {
      LanePowers own = powers;
      code.windowed_power(own.job(256, 0, form), bases.digits.data(), table.data());
      for (u64 lane = 0; lane < code.lanes; ++lane)
        EXPECT_TRUE(to_mpz(own.result(lane, limbs_of(moduli[lane]))) % moduli[lane] == expected[lane])
            << limbs;
    }
  }
}

// Nearly every digit is as large as a balanced one can be.
TEST(CraftedRoots, APrimeWithExtremeDigits) {
  mpz_class pattern = 0;
  for (int j = 0; j < 100; ++j) pattern = (pattern << kPowerDigitBits) + (1 << (kPowerDigitBits - 1)) - 1;
  const mpz_class p = next_suitable_prime(pattern);
  for (const PowerWay way : power_ways()) expect_roots(p, {pattern - 5, p / 2, p / 3}, way);
}

TEST(CraftedRoots, AWrongLaneIsDoneAgainOnGmp) {
  LaneFunctions faulty = *test_kernels()[0]->code;
  faulty.windowed_power = [](const PowerArgs&, const double*, double*) {};
  const Kernel kernel{"faulty", [] { return true; }, &faulty};
  use_kernel(kernel);
  const mpz_class p = random_prime(1536, 1536);
  expect_roots(p, {0, 5, p - 2}, PowerWay::kFewestOperations);
  use_kernel(find_kernel("auto"));
}

TEST(Tree, CombinesValuesWithTheirCofactors) {
  for (const u64 count : {1, 2, 11, 64}) {
    const Natural leaves = all_ones(3 * count), values = random_limbs(3 * count, count);
    const Tree tree(leaves, 3);
    mpz_class expected = 0;
    for (u64 i = 0; i < count; ++i)
      expected += to_mpz(values.slice(3 * i, 3)) * (to_mpz(tree.root()) / to_mpz(leaves.slice(3 * i, 3)));
    EXPECT_TRUE(to_mpz(tree.combine(values)) == expected) << count;
  }
}

}  // namespace
}  // namespace pqrsa
