#include "math/arith/fft_passes.h"
#include "base/threads.h"
#include "math/arith/multiply.h"
#include "math/arith/tuning.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

class FloatingProducts : public EveryKernel {
 protected:
  void TearDown() override {
    tuning = {};
    limit_memory(UINT64_MAX);
    EveryKernel::TearDown();
  }
};

std::vector<const Kernel*> floating_kernels() {
  std::vector<const Kernel*> kernels = test_kernels();
  std::erase_if(kernels, [](const Kernel* kernel) {
    return kernel->code == nullptr || kernel->code->fft.convolve == nullptr;
  });
  return kernels;
}
INSTANTIATE_TEST_SUITE_P(, FloatingProducts, testing::ValuesIn(floating_kernels()),
                         [](const auto& each) { return std::string(each.param->name); });

// Whether it passes its check. Then it must be right.
bool passes(ConstLimbs a, ConstLimbs b, const FftPlan& plan) {
  Buffer<double> left(plan.values()), right(plan.values());
  transform_columns(left.data(), a, plan);
  transform_columns(right.data(), b, plan);
  const std::array planes{left.data(), right.data()};
  convolve_rows(left.data(), planes, planes, plan);
  Natural product = all_ones(a.size() + b.size() + 2);
  if (!recombine(product, 0, left.data(), plan)) return false;
  EXPECT_TRUE(to_mpz(product) == to_mpz(a) * to_mpz(b)) << plan.points << " " << plan.digit_bits;
  return true;
}

// Every digit is the largest, or with `turns` every other one is the least.
Natural extreme_digits(u64 limbs, u64 digit_bits, bool turns) {
  mpz_class x = (mpz_class(1) << kLimbBits * limbs) - 1;
  for (u64 j = 1; j * digit_bits <= kLimbBits * limbs; ++j)
    mpz_clrbit(x.get_mpz_t(), j * digit_bits - (turns && j % 2 == 0 ? 2 : 1));
  return copy_of(limbs_of(x));
}

TEST_P(FloatingProducts, EveryLengthAndDigitPassesForRandomOperandsAndAllOnes) {
  set_thread_count(3);
  tuning = {.fft_row_points = 4096, .threaded_values = 256};
  for (u64 points = kFftLeastPoints; points <= 1 << 16; points *= 2) {
    for (u64 bits = kFftLeastDigitBits; bits <= kFftMostDigitBits; ++bits) {
      const u64 limbs = FftPlan{points, bits}.limbs(), a = limbs / 2, b = a - 1;
      const FftPlan plan = FftPlan::covering(limbs, b).value();
      EXPECT_TRUE(passes(random_limbs(a, bits), random_limbs(b, points), plan)) << points << " " << bits;
      EXPECT_TRUE(passes(all_ones(a), all_ones(b), plan)) << points << " " << bits;
      EXPECT_TRUE(passes(random_limbs(limbs - 4, bits), random_limbs(3, points), plan))
          << points << " " << bits;
    }
  }
}

TEST_P(FloatingProducts, CraftedOperandsFailTheCheckAndAreMultipliedExactly) {
  constexpr u64 kLimbs = 9500;
  const Transform transform = transform_for(2 * kLimbs, kLimbs);
  ASSERT_TRUE(transform.floating);
  for (const bool turns : {false, true}) {
    const Natural a = extreme_digits(kLimbs, transform.floating->digit_bits, turns),
                  small = random_limbs(5, 1);
    EXPECT_FALSE(passes(a, a, *transform.floating));
    KeptOperand kept({{a}}, transform);
    Factor other{{small}};
    Natural product(2 * kLimbs), rest(kLimbs + 1);
    sum_of_products(product, 0, {&kept, &kept}, transform);
    EXPECT_TRUE(to_mpz(product) == to_mpz(a) * to_mpz(a));
    const Transform wrapped = transform_for_difference(rest.size(), kLimbs, kLimbs);
    const Natural b = extreme_digits(kLimbs, wrapped.floating.value().digit_bits, turns);
    Factor own{{b}};
    small_difference(rest, limbs_of(to_mpz(b) * to_mpz(b) + 7), own, own, wrapped);
    EXPECT_EQ(to_mpz(rest), 7);
    sum_of_products(product, 0, {&kept, &other}, transform);
    EXPECT_TRUE(to_mpz(product) == to_mpz(a) * to_mpz(small));
  }
}

// With digits that are too wide, errors grow through every size, and none may pass unseen.
TEST_P(FloatingProducts, NoWrongProductPassesAsItsErrorsGrow) {
  constexpr FftPlan kPlan{1 << 13, kFftMostDigitBits};
  const u64 limbs = kPlan.limbs() / 2 - 1;
  const Natural extreme = extreme_digits(limbs, kPlan.digit_bits, false);
  u64 passed = 0, failed = 0;
  for (u64 crafted = 0; crafted < limbs; crafted += limbs / 40) {
    Natural a = random_limbs(limbs, crafted);
    assign(a.slice(0, crafted), extreme);
    ++(passes(a, a, kPlan) ? passed : failed);
  }
  EXPECT_TRUE(passed != 0 && failed != 0);
}

TEST_P(FloatingProducts, TwoModuliServeTheLengthsBetweenPowersOfTwo) {
  u64 served = 0;
  for (u64 limbs = 300; limbs < 5000; limbs += limbs / 23) {
    const Natural random = random_limbs(limbs, limbs), ones = all_ones(limbs),
                  other = random_limbs(limbs - limbs % 97, 1);
    const mpz_class sparse =
        (mpz_class(1) << (kLimbBits * limbs - 1)) + (mpz_class(1) << (kLimbBits * 144 - 1));
    const std::array<ConstLimbs, 4> operands{random, ones, limbs_of(sparse), other};
    for (u64 i = 0; i < 3; ++i) {
      for (const ConstLimbs b : operands) {
        Natural product = all_ones(limbs + b.size() + 1);
        if (!multiply_by_two_moduli(product, operands.at(i), b)) continue;
        ++served;
        ASSERT_TRUE(to_mpz(product) == to_mpz(operands.at(i)) * to_mpz(b)) << limbs << " " << i;
      }
    }
  }
  EXPECT_GT(served, 250U);
}

TEST_P(FloatingProducts, LongOnesTakeOnlyMemoryThatIsSpare) {
  constexpr u64 kLimbs = 1 << 16;
  EXPECT_TRUE(transform_for(2 * kLimbs, kLimbs).floating);
  limit_memory(kGiB, 128);
  EXPECT_FALSE(transform_for(2 * kLimbs, kLimbs).floating);
  EXPECT_TRUE(transform_for(2 * kLimbs, kLimbs).exact);
}

}  // namespace
}  // namespace pqrsa
