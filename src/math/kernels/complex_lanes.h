// Complex numbers in lanes, and the butterflies of the floating-point transforms.
#pragma once

#include <numbers>

#include "math/kernels/inlining.h"

namespace pqrsa {

template <class Lanes>
struct ComplexLanes {
  using Vector = typename Lanes::Vector;
  using Point = ComplexLanes;
  Vector re, im;

  LANE_INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
  LANE_INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
  LANE_INLINE Point operator*(Point b) const {
    return {Lanes::mul_sub(re, b.re, im * b.im), Lanes::mul_add(re, b.im, im * b.re)};
  }
  LANE_INLINE Point times_plus(Point b, Point c) const {
    return {Lanes::mul_add(re, b.re, Lanes::neg_mul_add(im, b.im, c.re)),
            Lanes::mul_add(re, b.im, Lanes::mul_add(im, b.re, c.im))};
  }
  LANE_INLINE Point square() const { return {Lanes::mul_sub(re, re, im * im), (re + re) * im}; }

  // x + y w and x - y w.
  LANE_INLINE static void forward2(Point& x, Point& y, Point w) {
    const Point sum = y.times_plus(w, x);
    y = {Lanes::mul_sub(Lanes::all(2), x.re, sum.re), Lanes::mul_sub(Lanes::all(2), x.im, sum.im)};
    x = sum;
  }

  // Undoes that, times 2, given 1/w.
  LANE_INLINE static void inverse2(Point& x, Point& y, Point w) {
    const Point difference = x - y;
    x = x + y;
    y = difference * w;
  }

  // The cubic x at w, i w, -w and -i w. `power(k)` is w^(k + 1).
  template <class Power>
  LANE_INLINE static void forward4(Point* x, const Power& power) {
    Point a = x[0], b = x[2];
    forward2(a, b, power(1));
    const Point p = x[1] * power(0), q = x[3] * power(2);
    const Point c = p + q, d = p - q;
    x[0] = a + c;
    x[1] = {b.re - d.im, b.im + d.re};
    x[2] = a - c;
    x[3] = {b.re + d.im, b.im - d.re};
  }

  // Undoes that, times 4, given the powers of 1/w.
  template <class Power>
  LANE_INLINE static void inverse4(Point* x, const Power& power) {
    const Point a = x[0] + x[2], c = x[0] - x[2], b = x[1] + x[3], d = x[1] - x[3];
    x[0] = a + b;
    x[1] = Point{c.re + d.im, c.im - d.re} * power(0);
    x[2] = (a - b) * power(1);
    x[3] = Point{c.re - d.im, c.im + d.re} * power(2);
  }
};

// Complex numbers in lanes whose constant factors are put off. A sum takes its operands' ratio into a fused
// multiply-add, so a product by a real or imaginary constant costs nothing. The compiler folds every scale.
//
// Such an instruction overwrites an operand. So each one here is the last use of one, and no copy is needed.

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
