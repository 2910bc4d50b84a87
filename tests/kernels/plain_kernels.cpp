// Wide vectors pass only between functions of this file.
#pragma GCC diagnostic ignored "-Wpsabi"

#include "kernels/lane_code.h"
#include "kernels/lanes_plain.h"
#include "kernels/word_power_lanes.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

// Rounds as PlainLanes does. The power's long passes would take minutes to compile with every lane inline.
template <class Doubles>
struct CalledLanes {
  using Vector = Doubles;
  static constexpr int kWidth = sizeof(Vector) / sizeof(double);

  static Vector all(double x) { return x - Vector{}; }
  static Vector load(const double* from) {
    Vector x;
    std::memcpy(&x, from, sizeof(x));
    return x;
  }
  static void store(double* to, Vector x) { std::memcpy(to, &x, sizeof(x)); }

  LANE_PASS static Vector mul_add(const Vector& a, const Vector& b, const Vector& c) {
    return fused(a, b, c, 1, 1);
  }
  LANE_PASS static Vector mul_sub(const Vector& a, const Vector& b, const Vector& c) {
    return fused(a, b, c, 1, -1);
  }
  LANE_PASS static Vector neg_mul_add(const Vector& a, const Vector& b, const Vector& c) {
    return fused(a, b, c, -1, 1);
  }
  LANE_PASS static Vector fraction(Vector x)
    requires(kWidth == 8)
  {
    return x - ((x + 0x1.8p52) - 0x1.8p52);
  }

  LANE_INLINE static Vector fused(const Vector& a, const Vector& b, Vector c, double a_sign, double c_sign) {
    for (int k = 0; k < kWidth; ++k) c[k] = std::fma(a_sign * a[k], b[k], c_sign * c[k]);
    return c;
  }
};
using FourDoubles = double __attribute__((vector_size(32)));
using EightDoubles = double __attribute__((vector_size(64)));

struct PlainWords {
  LANE_PASS static WordVector add_half(WordVector sum, WordVector a, WordVector b, u64 shift) {
    constexpr u64 kMask = (u64{1} << kWordBits) - 1;
    for (u64 k = 0; k < kWordLanes; ++k)
      sum[k] += static_cast<u64>(u128{a[k] & kMask} * (b[k] & kMask) >> shift) & kMask;
    return sum;
  }
  static WordVector add_low(WordVector sum, WordVector a, WordVector b) { return add_half(sum, a, b, 0); }
  static WordVector add_high(WordVector sum, WordVector a, WordVector b) {
    return add_half(sum, a, b, kWordBits);
  }
};

}  // namespace

const Kernel& plain_word_kernel() {
  static constexpr WordCode kWords = WordPowerLanes<PlainWords>::code();
  static const Kernel kernel{"plain_words", [] { return true; }, &kPortableCode, &kWords};
  return kernel;
}

std::vector<const Kernel*> test_kernels() {
  static constexpr LaneCode kFour = lane_code<PlainLanes<4>, CalledLanes<FourDoubles>>(64),
                            kEight = lane_code<PlainLanes<8>, CalledLanes<EightDoubles>>(64);
  static constexpr Kernel kPlain4{"plain4", [] { return true; }, &kFour};
  static constexpr Kernel kPlain8{"plain8", [] { return true; }, &kEight};
  std::vector<const Kernel*> kernels{&kPlain4, &kPlain8};
  for (const Kernel& kernel : all_kernels()) kernels.push_back(&kernel);
  return kernels;
}

}  // namespace pqrsa
