// Operands and kernels for tests.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "math/arith/natural.h"
#include "math/kernels/kernel.h"

namespace pqrsa {

inline Natural random_limbs(u64 size, u64 seed) {
  std::mt19937_64 random(seed);
  Natural x(size);
  for (u64& limb : x) limb = random();
  return x;
}

inline Natural all_ones(u64 size) {
  Natural x(size);
  std::ranges::fill(x, UINT64_MAX);
  return x;
}

// Both vector widths on the plain lane type, which any CPU runs, and then the real kernels.
std::vector<const Kernel*> test_kernels();

// Both kinds of integer lanes in plain C++, and then the real kernels that have such lanes.
std::vector<const Kernel*> word_kernels();

// Runs a test once on each kernel, and skips those that this CPU lacks.
class EveryKernel : public testing::TestWithParam<const Kernel*> {
 protected:
  void SetUp() override {
    if (!GetParam()->usable()) GTEST_SKIP() << "this CPU lacks the kernel";
    use_kernel(*GetParam());
  }
  void TearDown() override { use_kernel(find_kernel("auto")); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a type.
#define ON_EVERY_KERNEL(Suite)                                         \
  using Suite = EveryKernel;                                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(test_kernels()), \
                           [](const auto& each) { return std::string(each.param->name); })

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace pqrsa
