// Complex numbers in lanes, and the butterflies of the floating-point transforms.
#pragma once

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

}  // namespace pqrsa
