// Wide vectors pass only between functions of this file.
#pragma GCC diagnostic ignored "-Wpsabi"

#include "math/kernels/lane_code.h"
#include "math/kernels/lanes_plain.h"
#include "math/kernels/word_power_lanes.h"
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

template <u64 Bits>
struct PlainWords {
  static constexpr u64 kBits = Bits, kRegisters = 1;
  using Vector = u64 __attribute__((vector_size(32), may_alias));

  // Of words of 52 bits, or else the whole product of words of 32.
  LANE_PASS static Vector add_half(const Vector& addend, const Vector& a, const Vector& b, u64 shift) {
    constexpr u64 kMask = (u64{1} << std::max<u64>(Bits, 32)) - 1;
    Vector sum = addend;
    for (u64 k = 0; k < 4; ++k)
      sum[k] +=
          static_cast<u64>(u128{a[k] & kMask} * (b[k] & kMask) >> shift) & (Bits > 32 ? kMask : UINT64_MAX);
    return sum;
  }
  static Vector add_low(Vector sum, Vector a, Vector b) { return add_half(sum, a, b, 0); }
  static Vector add_high(Vector sum, Vector a, Vector b) { return add_half(sum, a, b, Bits); }
};

}  // namespace

std::vector<const Kernel*> word_kernels() {
  static constexpr WordFunctions kLong = WordPowerLanes<PairedWords<PlainWords<52>>>::code(),
                                 kShort = WordPowerLanes<PlainWords<29>>::code();
  static constexpr Kernel kPlain52{"plain52", [] { return true; }, &kPortableCode, &kLong};
  static constexpr Kernel kPlain29{"plain29", [] { return true; }, &kPortableCode, &kShort};
  std::vector<const Kernel*> kernels{&kPlain52, &kPlain29};
  for (const Kernel& kernel : all_kernels()) {
    if (kernel.words != nullptr) kernels.push_back(&kernel);
  }
  return kernels;
}

std::vector<const Kernel*> test_kernels() {
  static constexpr LaneFunctions kFour = lane_code<PlainLanes<4>, CalledLanes<FourDoubles>>(64),
                                 kEight = lane_code<PlainLanes<8>, CalledLanes<EightDoubles>>(64);
  static constexpr Kernel kPlain4{"plain4", [] { return true; }, &kFour};
  static constexpr Kernel kPlain8{"plain8", [] { return true; }, &kEight};
  std::vector<const Kernel*> kernels{&kPlain4, &kPlain8};
  for (const Kernel& kernel : all_kernels()) kernels.push_back(&kernel);
  return kernels;
}

}  // namespace pqrsa
