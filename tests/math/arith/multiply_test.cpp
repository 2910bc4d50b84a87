#include <deque>

#include "base/threads.h"
#include "math/arith/divide.h"
#include "math/arith/ntt_passes.h"
#include "math/arith/tree.h"
#include "math/arith/tuning.h"
#include "tests/support/numbers.h"

// FLINT defines macros that break other headers.
#include <flint/fft.h>

namespace pqrsa {
namespace {

ON_EVERY_KERNEL(Multiply);

// The same without their floating-point transform, which would take most products.
std::vector<const Kernel*> exact_kernels() {
  static std::deque<std::pair<Kernel, LaneFunctions>> copies;
  std::vector<const Kernel*> kernels;
  for (const Kernel* kernel : test_kernels()) {
    if (kernel->code == nullptr || kernel->code->fft.convolve == nullptr) continue;
    auto& [copy, code] = copies.emplace_back(*kernel, *kernel->code);
    code.fft = {};
    copy.code = &code;
    kernels.push_back(&copy);
  }
  return kernels;
}
INSTANTIATE_TEST_SUITE_P(Exact, Multiply, testing::ValuesIn(exact_kernels()),
                         [](const auto& each) { return std::string(each.param->name); });

// Makes numbers of a few thousand limbs cross every threshold.
struct LowThresholds {
  explicit LowThresholds(u64 threads = 3) {
    tuning = {.crossover_limbs = 2,
              .fft_row_points = 256,
              .threaded_values = 256,
              .threaded_limbs = 16,
              .strip_values = 1024,
              .streamed_values = 4096,
              .row_values = 128,
              .newton_limbs = 2};
    set_thread_count(threads);
  }
  ~LowThresholds() { tuning = {}; }
};

mpz_class power_of_b(u64 limbs) { return mpz_class(1) << (kLimbBits * limbs); }

bool multiplies_as_gmp(ConstLimbs a, ConstLimbs b) {
  Natural product = all_ones(a.size() + b.size());
  multiply(product, a, b);
  return to_mpz(product) == to_mpz(a) * to_mpz(b);
}

void expect_products(u64 a_limbs, u64 b_limbs) {
  EXPECT_TRUE(multiplies_as_gmp(random_limbs(a_limbs, a_limbs), random_limbs(b_limbs, ~b_limbs)))
      << a_limbs << " " << b_limbs;
  EXPECT_TRUE(multiplies_as_gmp(all_ones(a_limbs), all_ones(b_limbs)))
      << a_limbs << " " << b_limbs << " ones";
}

// Whether a and b are at most `most` apart, modulo B^limbs.
bool near(const mpz_class& a, const mpz_class& b, u64 most, u64 limbs) {
  mpz_class gap = a - b + most;
  mpz_fdiv_r_2exp(gap.get_mpz_t(), gap.get_mpz_t(), kLimbBits * limbs);
  return gap <= 2 * most;
}

TEST_P(Multiply, PassesItsSelfTest) { EXPECT_GT(check_multiplier(), 0); }

TEST_P(Multiply, OnBothSidesOfTheCrossover) {
  const u64 crossover = std::min<u64>(GetParam()->code->ntt.crossover_limbs, 2000);
  for (const u64 limbs : {crossover - 1, crossover, crossover + 1}) expect_products(limbs + 5, limbs);
  expect_products(0, 5);
  expect_products(1, 10'000);
}

TEST_P(Multiply, EveryTruncation) {
  const LowThresholds low;
  for (u64 limbs = 1; limbs < 9000; limbs += 1 + limbs / 40) expect_products(limbs, limbs / 2 + limbs % 7);
}

TEST_P(Multiply, WhereTheDigitNarrowsAndTheLengthDoubles) {
  const LowThresholds low(1);
  for (u64 limbs = 2; limbs < 20'000; ++limbs) {
    const NttPlan before = NttPlan::whole(limbs - 1, limbs - 1), plan = NttPlan::whole(limbs, limbs);
    if (plan.digit_bits == before.digit_bits && plan.length() == before.length()) continue;
    expect_products(limbs - 1, limbs - 1);
    expect_products(limbs, limbs);
  }
}

TEST_P(Multiply, UnbalancedAndZeroPadded) {
  for (const u64 threads : {1, 3}) {
    const LowThresholds low(threads);
    for (const u64 ratio : {7, 8, 9, 16, 17, 25, 200}) expect_products(150 * ratio + ratio % 5, 150);
    Natural a = random_limbs(5000, 1), b = random_limbs(900, 2);
    assign(a.slice(4000, 1000), {});
    assign(b.slice(100, 800), {});
    EXPECT_TRUE(multiplies_as_gmp(a, b));
  }
}

TEST_P(Multiply, LargeProductsAndSquaresAgreeWithFlint) {
  tuning.crossover_limbs = 100;
  set_thread_count(2);
  for (const Natural& a : {random_limbs(200'000, 1), all_ones(180'001)}) {
    const Natural other = random_limbs(150'000, 2);
    for (const ConstLimbs b : {ConstLimbs(other), ConstLimbs(a)}) {
      Natural product(a.size() + b.size()), expected(product.size());
      multiply(product, a, b);
      flint_mpn_mul_fft_main(expected.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()));
      EXPECT_EQ(compare(product, expected), 0);
    }
  }
  tuning = {};
}

// A row far down a transform of 2^40 values is a product modulo x^length - w, for a w that x^length reveals.
TEST_P(Multiply, TheLastRowOfTheLongestTransform) {
  const LowThresholds low;
  constexpr u64 kLength = 512, kLastNode = (u64{1} << kNttMostLog2) / kLength - 1;
  const mpz_class p = ntt_prime_value(3);
  std::vector<double> a(kLength), b(kLength);
  a[kLength - 1] = b[1] = 1;
  convolve_long_row(std::array{a.data(), b.data()}, kLength, kLastNode, 3);
  for (u64 i = 1; i < kLength; ++i) EXPECT_EQ(mpz_class(a[i]) % p, 0);
  mpz_class w;
  mpz_invert(w.get_mpz_t(), mpz_class(kLength).get_mpz_t(), p.get_mpz_t());
  w *= mpz_class(a[0]);
  mpz_powm_ui(w.get_mpz_t(), w.get_mpz_t(), (kLastNode + 1) / 2, p.get_mpz_t());
  EXPECT_EQ(w, p - 1);  // Its order is the number of rows.
}

TEST_P(Multiply, MiddleProductsAtEveryTruncation) {
  const LowThresholds low;
  for (u64 n = 3; n < 2500; n += 1 + n / 12) {
    for (const bool ones : {false, true}) {
      const Natural a = ones ? all_ones(2 * n + 2) : random_limbs(2 * n + 2, n),
                    b = ones ? all_ones(n) : random_limbs(n, 1);
      const mpz_class product = to_mpz(a) * to_mpz(b);
      for (const u64 first : {u64{0}, n / 2, n, n + 9, 2 * n + 1, 3 * n + 5}) {
        Natural window = all_ones(n + 2);
        middle_product(window, a, b, first);
        EXPECT_TRUE(near(to_mpz(window), product >> (kLimbBits * first), 1, n + 2)) << n << " " << first;
      }
    }
  }
}

TEST_P(Multiply, SumsAndDifferencesWithKeptFactors) {
  const LowThresholds low;
  for (const u64 n : {1, 3, 64, 100, 254, 255, 300, 1020, 1500}) {
    for (const bool ones : {false, true}) {
      const Natural a = ones ? all_ones(n) : random_limbs(n, n), b = ones ? all_ones(n) : random_limbs(n, 1);
      const mpz_class x = to_mpz(a), y = to_mpz(b);
      const Transform whole = transform_for(2 * n + 1, n, 2), cyclic = transform_for_difference(n + 1, n, n);
      KeptOperand kept({{a}}, whole), wrapped({{a}}, cyclic);
      Factor other{{b}};
      Natural sum(2 * n + 1), rest(n + 1);
      for (const mpz_class& r : std::vector<mpz_class>{0, 1, y, power_of_b(n + 1) - 1}) {
        sum_of_products(sum, 0, {&kept, &other, &other, &other}, whole);
        EXPECT_TRUE(to_mpz(sum) == x * y + y * y) << n;
        small_difference(rest, limbs_of(x * y + r), other, wrapped, cyclic);
        EXPECT_TRUE(to_mpz(rest) == r) << n;
      }
    }
  }
}

std::vector<mpz_class> awkward_divisors(u64 limbs) {
  return {to_mpz(random_limbs(limbs, limbs)),
          power_of_b(limbs) - 1,
          power_of_b(limbs - 1),
          power_of_b(limbs - 1) + 1,
          power_of_b(limbs - 1) + to_mpz(random_limbs(limbs - 1, 3)),
          power_of_b(limbs) / 2};
}

TEST_P(Multiply, ReciprocalsAreWithinThree) {
  const LowThresholds low;
  for (const u64 limbs : {1, 2, 9, 70, 500}) {
    for (const mpz_class& d : awkward_divisors(limbs)) {
      for (const u64 precision : {0, 1, 5, 6, 69, 501, 1300}) {
        const mpz_class gap = to_mpz(reciprocal(limbs_of(d), precision)) * d - power_of_b(limbs + precision);
        EXPECT_TRUE(abs(gap) <= 3 * d) << limbs << " " << precision;
      }
    }
  }
}

TEST_P(Multiply, ReductionsAndFractions) {
  const LowThresholds low;
  for (const u64 limbs : {1, 2, 70, 260}) {
    for (const mpz_class& d : awkward_divisors(limbs)) {
      for (const u64 step : {limbs / 3 + 1, limbs + 2}) {
        const Divisor divisor(limbs_of(d), step);
        const mpz_class random = to_mpz(random_limbs(3 * limbs + 1, step));
        for (const mpz_class& x :
             std::vector<mpz_class>{0, d - 1, d, d * d - 1, d * random, random, power_of_b(4 * limbs) - 1}) {
          EXPECT_TRUE(to_mpz(divisor.reduce_vartime(limbs_of(x))) == x % d) << limbs << " " << step;
          Natural fraction(step);
          divisor.fraction_vartime(fraction, limbs_of(x));
          EXPECT_TRUE(near(to_mpz(fraction), x * power_of_b(step) / d, 4, step)) << limbs << " " << step;
        }
      }
    }
  }
}

TEST_P(Multiply, RemainderTreesOnTheTransform) {
  const LowThresholds low;
  for (const u64 count : {5, 32, 33}) {
    const Natural leaves = random_limbs(64 * count, count), x = random_limbs(200 * count, 7);
    const Natural rests = remainders(x, leaves, 64);
    for (u64 i = 0; i < count; ++i)
      EXPECT_TRUE(to_mpz(rests.slice(64 * i, 64)) == to_mpz(x) % to_mpz(leaves.slice(64 * i, 64)));
  }
}

TEST_P(Multiply, TreesThatShareTransforms) {
  const LowThresholds low;
  for (const u64 count : {1, 5, 32, 33, 47}) {
    const Natural leaves = random_limbs(24 * count, count), x = random_limbs(24 * count, 7);
    const mpz_class n = to_mpz(product_of(copy_of(leaves), 24));
    for (const u64 spare_bytes : {u64{0}, 128 * kKiB, kGiB}) {
      const Tree tree(leaves, 24, spare_bytes);
      Natural fraction(leaves.size() + kFractionGuardLimbs);
      Divisor(tree.root(), fraction.size()).fraction_vartime(fraction, x);
      const Natural rests = tree.remainders(fraction);
      mpz_class sum = 0;
      for (u64 i = 0; i < count; ++i) {
        const mpz_class leaf = to_mpz(leaves.slice(24 * i, 24));
        EXPECT_TRUE(to_mpz(rests.slice(24 * i, 24)) == to_mpz(x) % leaf);
        sum += to_mpz(x) % leaf * (n / leaf);
      }
      const ProductAndSum both = product_and_sum(copy_of(leaves), rests, 24);
      EXPECT_TRUE(to_mpz(tree.combine(rests)) == sum && to_mpz(both.sum) == sum && to_mpz(both.product) == n);
    }
  }
}

TEST(NttPlan, HoldsEveryProductUpTo2To45BitsWithoutAJumpInCost) {
  const u64 most = kMostProductBits / kLimbBits / 2;
  for (u64 limbs = most; limbs > 50'000; limbs -= limbs / 50) {
    const NttPlan plan = NttPlan::whole(limbs, limbs);
    mpz_class primes = 1;
    for (u64 k = 0; k < plan.primes; ++k) primes *= ntt_prime_value(k);
    const mpz_class digit = (mpz_class(1) << plan.digit_bits) - 1;
    ASSERT_TRUE(ceil_div(limbs * kLimbBits, plan.digit_bits) * digit * digit < primes);
    ASSERT_GE(plan.used_rows * plan.row_limbs(), 2 * limbs);
    ASSERT_LE(real(plan.used_rows * plan.row_limbs()), 1.04 * real(2 * limbs));
    ASSERT_LE((plan.primes + 1) * plan.used_values() * sizeof(double), multiply_scratch_bytes(limbs, limbs));
  }
}

}  // namespace
TEST(Natural, CarriesCrossTheThreadsParts) {
  const LowThresholds low(5);
  const mpz_class ones = (mpz_class(1) << 64 * 100) - 1;
  for (const mpz_class& b : {ones, mpz_class(ones / 3), mpz_class((mpz_class(1) << 64 * 99) + 1)}) {
    for (const u64 limbs : {100, 103}) {
      Natural a(limbs);
      assign(a, limbs_of(ones));
      const u64 carry = add_to(a, limbs_of(b));
      EXPECT_EQ(to_mpz(a) + (mpz_class(carry) << 64 * limbs), ones + b);
      EXPECT_EQ(subtract_from(a, limbs_of(b)), carry);
      EXPECT_EQ(to_mpz(a), ones);
    }
  }
}

}  // namespace pqrsa
