// Complex numbers in lanes whose constant factors are put off. A sum takes its operands' ratio into a fused
// multiply-add, so a product by a real or imaginary constant costs nothing. The compiler folds every scale.
//
// Such an instruction overwrites an operand. So each one here is the last use of one, and no copy is needed.
#pragma once

#include <numbers>

#include "math/kernels/inlining.h"

namespace pqrsa {

// Stands for value * scale.
template <class Lanes>
struct ScaledReal {
  using Vector = typename Lanes::Vector;
  Vector value;
  long double scale;

  LANE_INLINE ScaledReal operator*(long double factor) const { return {value, scale * factor}; }

  // The result has the left operand's scale.
  LANE_INLINE ScaledReal operator+(ScaledReal b) const {
    const auto ratio = static_cast<double>(b.scale / scale);
    if (ratio == 1) return {value + b.value, scale};
    if (ratio == -1) return {value - b.value, scale};
    return {ratio > 0 ? Lanes::mul_add(b.value, Lanes::all(ratio), value)
                      : Lanes::neg_mul_add(b.value, Lanes::all(-ratio), value),
            scale};
  }
  LANE_INLINE ScaledReal operator-(ScaledReal b) const { return *this + b * -1; }

  // a + b and a - b, both with a's scale.
  LANE_INLINE static void butterfly(ScaledReal& a, ScaledReal& b) {
    const ScaledReal sum = a + b;
    const auto ratio = static_cast<double>(b.scale / a.scale);
    b = ratio == 1 || ratio == -1 ? a - b
                                  : ScaledReal{Lanes::mul_sub(a.value, Lanes::all(2), sum.value), a.scale};
    a = sum;
  }

  LANE_INLINE Vector settled() const {
    return scale == 1 ? value : value * Lanes::all(static_cast<double>(scale));
  }
};

template <class Lanes>
struct ScaledPoint {
  ScaledReal<Lanes> re, im;

  LANE_INLINE ScaledPoint operator+(ScaledPoint b) const { return {re + b.re, im + b.im}; }
  LANE_INLINE ScaledPoint operator-(ScaledPoint b) const { return {re - b.re, im - b.im}; }
  LANE_INLINE ScaledPoint operator*(long double factor) const { return {re * factor, im * factor}; }
  LANE_INLINE ScaledPoint times_i() const { return {im * -1, re}; }

  // Times exp(-2 pi i k / 16), for k below 12.
  LANE_INLINE ScaledPoint turned_back(int k) const {
    constexpr long double kCosine[]{1, 0.92387953251128675612818L, std::numbers::sqrt2_v<long double> / 2,
                                    0.38268343236508977172846L};
    const ScaledPoint x = k >= 8 ? *this * -1 : (k >= 4 ? times_i() * -1 : *this);
    return k % 4 == 0 ? x : x * kCosine[k % 4] - x.times_i() * kCosine[4 - k % 4];
  }

  LANE_INLINE static void butterfly(ScaledPoint& a, ScaledPoint& b) {
    ScaledReal<Lanes>::butterfly(a.re, b.re);
    ScaledReal<Lanes>::butterfly(a.im, b.im);
  }

  // out[j] = a + b u^j + c u^2j, where u = exp(2 pi i / 3). The outputs have a's scales.
  LANE_INLINE static void dft3(ScaledPoint* out, ScaledPoint a, ScaledPoint b, ScaledPoint c) {
    butterfly(b, c);
    out[0] = a + b;
    out[1] = a - b * 0.5L;
    out[2] = c.times_i() * (std::numbers::sqrt3_v<long double> / 2);
    butterfly(out[1], out[2]);
  }
};

}  // namespace pqrsa
