// Arithmetic modulo one transform prime, in lanes. ntt.h states the ranges.
#pragma once

#include "math/kernels/inlining.h"
#include "math/kernels/ntt.h"

namespace pqrsa {

template <class Lanes>
class NttField {
 public:
  using Vector = typename Lanes::Vector;

  LANE_INLINE explicit NttField(const NttPrime& prime)
      : p_(Lanes::all(prime.p)), inverse_(Lanes::all(prime.inverse)) {}

  // At most p/2 in size, give or take a rounding.
  LANE_INLINE Vector reduce(Vector a) const {
    if constexpr (Lanes::kFused) {
      return Lanes::mul_add(-quotient(a), p_, a);
    } else {
      return a - quotient(a) * p_;  // Exact, since a is below 16p.
    }
  }

  // In [0, p).
  LANE_INLINE Vector canonical(Vector a) const { return Lanes::add_if_negative(reduce(a), p_); }

  LANE_INLINE Vector mul(Vector a, Vector b) const {
    const Vector high = a * b;
    if constexpr (Lanes::kFused) {
      return Lanes::mul_add(-quotient(high), p_, high) + Lanes::mul_add(a, b, -high);
    } else {
      return Lanes::product_difference(a, b, quotient(high), p_);
    }
  }

  // A twiddle that serves many butterflies comes with w/p, so that the quotient need not wait for the
  // product.
  struct Scaled {
    Vector w, over_p;
  };
  LANE_INLINE Scaled scaled(Vector w) const { return {w, w * inverse_}; }

  LANE_INLINE Vector mul(Vector a, const Scaled& b) const {
    if constexpr (!Lanes::kFused) return mul(a, b.w);
    const Vector high = a * b.w, q = Lanes::mul_add(a, b.over_p, Lanes::all(kRound)) - Lanes::all(kRound);
    return Lanes::mul_add(-q, p_, high) + Lanes::mul_add(a, b.w, -high);
  }

  // Two levels: x[0..3] are the quarters of a node with twiddle w, whose children have w0 and w1.
  template <class Root>
  LANE_INLINE void forward4(Vector& x0, Vector& x1, Vector& x2, Vector& x3, const Root& w, const Root& w0,
                            const Root& w1) const {
    const Vector a = reduce(x0), c = mul(x2, w), d = mul(x3, w);
    const Vector left = mul(x1 + d, w0), right = mul(x1 - d, w1);
    const Vector sum = a + c, difference = a - c;
    x0 = sum + left;
    x1 = sum - left;
    x2 = difference + right;
    x3 = difference - right;
  }

  // Undoes that, times 4, given the inverses of the twiddles.
  template <class Root>
  LANE_INLINE void inverse4(Vector& x0, Vector& x1, Vector& x2, Vector& x3, const Root& w, const Root& w0,
                            const Root& w1) const {
    const Vector a = x0 + x1, b = mul(x0 - x1, w0), c = x2 + x3, d = mul(x2 - x3, w1);
    x0 = reduce(a + c);
    x1 = b + d;
    x2 = mul(a - c, w);
    x3 = mul(b - d, w);
  }

  LANE_INLINE void forward2(Vector& x0, Vector& x1, Vector w) const {
    const Vector a = reduce(x0), b = mul(x1, w);
    x0 = a + b;
    x1 = a - b;
  }

  LANE_INLINE void inverse2(Vector& x0, Vector& x1, Vector w) const {
    const Vector difference = x0 - x1;
    x0 = reduce(x0 + x1);
    x1 = mul(difference, w);
  }

  // w[j] in every lane.
  LANE_INLINE Vector root(const NttRoots& roots, u64 j) const {
    Vector w = Lanes::all(roots.low[j % (1 << kLowRootsLog2)]);
    j >>= kLowRootsLog2;
    for (int k = 0; j != 0; ++k, j >>= kHighRootsLog2)
      w = mul(w, Lanes::all(roots.high[k][j % (1 << kHighRootsLog2)]));
    return w;
  }

 private:
  static constexpr double kRound = 0x1.8p52;  // Adding it rounds to an integer.

  // Without FMA there is one more rounding, which takes the 1/16 of ntt.h to 3/32: a forward pass then stays
  // below 1.8, a pointwise one below 0.9 and an inverse one below 1.4.
  LANE_INLINE Vector quotient(Vector a) const {
    if constexpr (Lanes::kFused) {
      return Lanes::mul_add(a, inverse_, Lanes::all(kRound)) - Lanes::all(kRound);
    } else {
      return (a * inverse_ + Lanes::all(kRound)) - Lanes::all(kRound);
    }
  }

  Vector p_, inverse_;
};

}  // namespace pqrsa
