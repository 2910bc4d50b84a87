// The rings and groups modulo N in which factors are sought.
#pragma once

#include <vector>

#include "math/arith/multiply.h"

namespace pqrsa {

// The integers modulo an odd N, with nothing but sums and products: all that a ring algorithm needs. N is
// public.

class Ring;

// In Montgomery's form, which changes no gcd with N. It must not outlive its ring.
class RingValue {
 public:
  RingValue() = default;

  friend RingValue operator+(RingValue a, const RingValue& b);
  friend RingValue operator-(RingValue a, const RingValue& b);
  friend RingValue operator*(const RingValue& a, const RingValue& b);
  bool operator==(const RingValue&) const = default;

  const Ring& ring() const { return *ring_; }
  mpz_class gcd_with_modulus() const;

 private:
  friend class Ring;
  RingValue(const Ring* ring, u64 limbs) : ring_(ring), limbs_(limbs) {}

  const Ring* ring_ = nullptr;
  std::vector<u64> limbs_;
};

inline RingValue square(const RingValue& x) { return x * x; }
inline RingValue twice(const RingValue& x) { return x + x; }

// One object serves one thread.
class Ring {
 public:
  explicit Ring(mpz_class modulus);
  Ring(const Ring&) = delete;

  const mpz_class& modulus() const { return modulus_; }
  RingValue operator()(i64 x) const;

  RingValue product(const RingValue& a, const RingValue& b) const;

 private:
  mpz_class modulus_, radix_;  // The second is R mod N.
  Natural inverse_;            // -1/N mod R.
  mutable Natural product_, quotient_, multiple_;
};

// The groups modulo N in which the ring algorithms look for a smooth order. All are projective, so none
// divides.
//
// Each has `doubled` and `+`; `neutral_test`, which is zero modulo a prime where the point is neutral; and
// `even`, a fraction that a point shares with its negative alone.

struct Fraction {
  RingValue top, bottom;
};

// On x^2 + y^2 = 1 + d x^2 y^2, with x y = t z. The formulas, Hisil, Wong, Carter and Dawson's, do not use d.
struct EdwardsPoint {
  RingValue x, y, z, t;

  // A point on curve `index` of a family with twelve torsion points (Bernstein, Birkner, Lange and Peters).
  static EdwardsPoint on_curve(const Ring& ring, u64 index);

  // A point that will only be doubled again needs no t.
  EdwardsPoint doubled(bool for_sum = true) const;
  EdwardsPoint operator+(const EdwardsPoint& other) const;  // Of two different points.

  const RingValue& neutral_test() const { return x; }
  Fraction even() const { return {y, z}; }
  Fraction even_of_neutral() const { return {z, z}; }

  bool shares_curve_with(const EdwardsPoint& other) const;
};

// x + y sqrt(delta), up to a scalar. The group's order is p - 1 where delta is a square, and otherwise p + 1.
struct ConicPoint {
  RingValue x, y, delta;

  ConicPoint doubled(bool for_sum = true) const;
  ConicPoint operator+(const ConicPoint& other) const;

  const RingValue& neutral_test() const { return y; }
  Fraction even() const { return {square(y), square(x) - delta * square(y)}; }
  Fraction even_of_neutral() const { return {x.ring()(0), x.ring()(1)}; }
};

}  // namespace pqrsa
