// The inner part of the transforms of power.h: what is done to one block of 2, 4, 8 or 16 points.
#pragma once

#include <type_traits>

#include "math/kernels/complex_lanes.h"
#include "math/kernels/power.h"

namespace pqrsa {

template <class Lanes, PowerForm Form>
struct PowerBlocks {
  using Vector = typename Lanes::Vector;
  using Point = ComplexLanes<Lanes>;
  using Scaled = ScaledPoint<Lanes>;
  static constexpr bool kFuses = Form == PowerForm::kFewestOperations;
  static constexpr bool kWide = Lanes::kWidth == 8;  // Such lanes have 32 registers.

  LANE_INLINE static Vector all(double x) { return Lanes::all(x); }
  LANE_INLINE static Point all(Twiddle w) { return {all(w.re), all(w.im)}; }
  LANE_INLINE static Vector mul_add(Vector a, Vector b, Vector c) { return Lanes::mul_add(a, b, c); }
  LANE_INLINE static Scaled scaled(Point x) { return {{x.re, 1}, {x.im, 1}}; }
  LANE_INLINE static Point settled(Scaled x) { return {x.re.settled(), x.im.settled()}; }

  // The compiler would load a value again for each use, and a CPU loads only about one wide vector a cycle.
  LANE_INLINE static Point fetched(const Point& x) {
    if constexpr (kWide && !std::is_class_v<Vector>) {
      const volatile Point& once = x;
      return {once.re, once.im};
    }
    return {x.re, x.im};
  }

  // Each product can be given a point to add it to.
  LANE_INLINE static Point times(Point a, Point b) { return a * b; }
  LANE_INLINE static Point times(Point a, Point b, Point c) { return a.times_plus(b, c); }
  LANE_INLINE static Point squared(Point a) { return a.square(); }
  LANE_INLINE static Point squared(Point a, Point c) {
    return {mul_add(a.re, a.re, Lanes::neg_mul_add(a.im, a.im, c.re)), mul_add(a.re + a.re, a.im, c.im)};
  }

  // a - b, from a and a + b.
  LANE_INLINE static Point reflected(Point a, Point sum) {
    return {Lanes::mul_sub(a.re, all(2), sum.re), Lanes::mul_sub(a.im, all(2), sum.im)};
  }

  // product(j) + product(k), and product(j) - product(k).
  template <class Product>
  LANE_INLINE static void sum_and_difference(Point& sum, Point& difference, const Product& product, int j,
                                             int k) {
    const Point first = product(j);
    if constexpr (kFuses) {
      sum = product(k, first);
      difference = reflected(first, sum);
    } else {
      const Point second = product(k);
      sum = first + second;
      difference = first - second;
    }
  }

  // As Point::forward2 and forward4. A twiddle is re (1 + i slope), and the product by re can join a sum.
  template <int Radix>
  LANE_INLINE static void forward(Point* x, const NodeTwiddles& w) {
    if constexpr (Radix == 2) {
      Point::forward2(x[0], x[1], all(w.powers[0]));
    } else if constexpr (!kFuses) {
      Point::forward4(x, [&w](int k) LANE_LAMBDA { return all(w.powers[k]); });
    } else {
      const auto tilted = [&](int k) LANE_LAMBDA {
        const Vector slope = all(w.slopes[k - 1]);
        return Point{Lanes::neg_mul_add(x[k].im, slope, x[k].re), mul_add(x[k].re, slope, x[k].im)};
      };
      const auto plus = [](Point a, Point b, Vector f) LANE_LAMBDA {
        return Point{mul_add(b.re, f, a.re), mul_add(b.im, f, a.im)};
      };
      const Point odd = tilted(1), c = plus(odd, tilted(3), all(w.ratio)), d = reflected(odd, c);
      const Point a = plus(x[0], tilted(2), all(w.powers[1].re)), b = reflected(x[0], a);
      x[0] = plus(a, c, all(w.powers[0].re));
      x[1] = {Lanes::neg_mul_add(d.im, all(w.powers[0].re), b.re), mul_add(d.re, all(w.powers[0].re), b.im)};
      x[2] = reflected(a, x[0]);
      x[3] = reflected(b, x[1]);
    }
  }

  // The forward transform's first pass over a block of 8 or 16 points. It leaves parts of four.
  template <int Size>
  LANE_INLINE static void forward_middle(Point* out, const Point* in, const NodeTwiddles& w) {
    constexpr int kParts = Size / 4;
    LANE_UNROLL for (int i = 0; i < 4; ++i) {
      Point x[4];
      LANE_UNROLL for (int k = 0; k < kParts; ++k) x[k] = fetched(in[i + 4 * k]);
      forward<kParts>(x, w);
      LANE_UNROLL for (int k = 0; k < kParts; ++k) out[i + 4 * k] = {x[k].re, x[k].im};
    }
  }

  // The first pass of a plain inverse transform, on product(0), product(1) and so on.
  template <int Radix, class Product>
  LANE_INLINE static void inverse_inner(Point* out, const Product& product) {
    Point s, d, t, e;
    sum_and_difference(s, d, product, 0, Radix / 2);
    if constexpr (Radix == 2) {
      out[0] = s;
      out[1] = d;
    } else {
      sum_and_difference(t, e, product, 1, 3);
      out[0] = s + t;
      out[1] = {d.re + e.im, d.im - e.re};
      out[2] = s - t;
      out[3] = {d.re - e.im, d.im + e.re};
    }
  }

  // Its second pass. `Stored` says that the input is in memory.
  template <int Size, bool Stored>
  LANE_INLINE static void inverse_middle(Point* out, const Point* in) {
    constexpr int kParts = Size / 4;
    LANE_UNROLL for (int i = 0; i < 4; ++i) {
      Scaled x[4];
      LANE_UNROLL for (int k = 0; k < kParts; ++k) x[k] =
          scaled(Stored ? fetched(in[i + 4 * k]) : in[i + 4 * k]).turned_back(i * k * 4 / kParts);
      Scaled::butterfly(x[0], x[kParts / 2]);
      if constexpr (kParts == 4) {
        Scaled::butterfly(x[1], x[3]);
        x[3] = x[3].times_i() * -1;
        Scaled::butterfly(x[0], x[1]);
        Scaled::butterfly(x[2], x[3]);
      }
      constexpr int kPlace[4] = {0, kParts / 2, 1, 3};
      LANE_UNROLL for (int k = 0; k < kParts; ++k) out[i + 4 * kPlace[k]] = settled(x[k]);
    }
  }

  // The forward transform's last pass on the points x, which lie from `place` on. Then product(x, place)
  // for each, and if `Inverts`, the first inverse pass.
  template <int Radix, bool Inverts, class Product>
  LANE_INLINE static void inner(Point* out, Point* x, const NodeTwiddles& w, i64 place,
                                const Product& product) {
    forward<Radix>(x, w);
    const auto at = [&](int k, auto... sum) LANE_LAMBDA { return product(x[k], place + k, sum...); };
    if constexpr (Inverts) {
      inverse_inner<Radix>(out, at);
    } else {
      LANE_UNROLL for (int k = 0; k < Radix; ++k) out[k] = at(k);
    }
  }

  template <int Size>
  LANE_PASS static void forward_middle_pass(Point* a, const RingTwiddles& twiddles) {
    for (int block = 0; block < 6; ++block, a += kPowerBlock) {
      const NodeTwiddles w = twiddles.middle[block];  // No store can change a copy, so it is loaded once.
      forward_middle<Size>(a, a, w);
    }
  }

  template <int Size>
  LANE_PASS static void inverse_middle_pass(Point* a) {
    for (int block = 0; block < 6; ++block, a += kPowerBlock) inverse_middle<Size, true>(a, a);
  }

  template <int Radix, bool Inverts, class Product>
  LANE_PASS static void inner_pass(Point* a, const RingTwiddles& twiddles, i64 size, Product product) {
    for (i64 first = 0; first < kPowerPoints; first += kPowerBlock) {
      const NodeTwiddles* w = twiddles.inner[first / kPowerBlock];
      for (i64 i = first; i < first + size; i += Radix, ++w) {
        Point x[Radix];
        LANE_UNROLL for (int k = 0; k < Radix; ++k) x[k] = fetched(a[i + k]);
        inner<Radix, Inverts>(a + i, x, *w, i, product);
      }
    }
  }

  // All three passes on one full block at a time, most of which fits 32 registers.
  template <bool Inverts, class Product>
  LANE_PASS static void whole_pass(Point* a, const RingTwiddles& twiddles, Product product) {
    for (i64 block = 0; block < 6; ++block, a += kPowerBlock) {
      Point x[kPowerBlock];
      forward_middle<kPowerBlock>(x, a, twiddles.middle[block]);
      LANE_UNROLL for (int i = 0; i < kPowerBlock; i += 4) {
        Point y[4] = {x[i], x[i + 1], x[i + 2], x[i + 3]};
        inner<4, Inverts>(Inverts ? x + i : a + i, y, twiddles.inner[block][i / 4], block * kPowerBlock + i,
                          product);
      }
      if constexpr (Inverts) inverse_middle<kPowerBlock, false>(a, x);
    }
  }

  // Ends the forward transform of blocks of `size` points, and replaces each point x at place i by
  // product(x, i). If `Inverts`, a plain inverse transform of each block follows.
  template <bool Inverts, class Product>
  LANE_INLINE static void multiply(Point* a, const RingTwiddles& twiddles, int size, Product product) {
    if (size == 2) return inner_pass<2, Inverts>(a, twiddles, size, product);
    if constexpr (kWide) {
      if (size == 16) return whole_pass<Inverts>(a, twiddles, product);
    }
    if (size == 8) forward_middle_pass<8>(a, twiddles);
    if (!kWide && size == 16) forward_middle_pass<16>(a, twiddles);
    inner_pass<4, Inverts>(a, twiddles, size, product);
    if (Inverts && size == 8) inverse_middle_pass<8>(a);
    if (Inverts && !kWide && size == 16) inverse_middle_pass<16>(a);
  }
};

}  // namespace pqrsa
