#include "math/factoring/ring.h"

#include <bit>

#include "base/threads.h"

namespace pqrsa {
namespace {

// From here on, two more whole products reduce faster than a limb at a time does.
constexpr u64 kWholeReductionLimbs = 96;

// Newton's step y (2 + N y) doubles the bits to which y is -1/N.
Natural negative_inverse(const mpz_class& n, u64 limbs) {
  mpz_class y = 1;
  for (u64 bits = 2; bits < 2 * limbs * kLimbBits; bits *= 2) {
    mpz_class low;
    mpz_fdiv_r_2exp(low.get_mpz_t(), n.get_mpz_t(), bits);
    y *= 2 + low * y;
    mpz_fdiv_r_2exp(y.get_mpz_t(), y.get_mpz_t(), bits);
  }
  Natural inverse(limbs);
  assign(inverse, limbs_of(y));
  return inverse;
}

void take_modulus_off(Limbs x, u64 carry, ConstLimbs n) {
  if (carry != 0 || mpn_cmp(x.data(), n.data(), mp_size(n.size())) >= 0) subtract_from(x, n);
}

// k times (-2, -4) on T^2 = S^3 - 12 S, as S = s / w^2 and T = t / w^3. k is at least 2.
struct Parameters {
  RingValue s, t, w;

  Parameters(const Ring& ring, u64 k) : s(ring(-2)), t(ring(-4)), w(ring(1)) {
    for (u64 bit = std::bit_floor(k) / 2; bit != 0; bit /= 2) {
      const RingValue tt = square(t), scaled = twice(twice(s * tt));
      const RingValue slope = ring(3) * square(s) - ring(12) * square(square(w));
      w = twice(t * w);
      s = square(slope) - twice(scaled);
      t = slope * (scaled - s) - ring(8) * square(tt);
      if ((k & bit) != 0) add_generator(ring);
    }
  }

  void add_generator(const Ring& ring) {
    const RingValue ww = square(w), run = ring(-2) * ww - s, rise = ring(-4) * ww * w - t;
    const RingValue run2 = square(run), run3 = run2 * run, scaled = s * run2;
    s = square(rise) - run3 - twice(scaled);
    t = rise * (scaled - s) - t * run3;
    w = w * run;
  }
};

EdwardsPoint from_fractions(const Fraction& x, const Fraction& y, bool with_t = true) {
  return {x.top * y.bottom, y.top * x.bottom, x.bottom * y.bottom, with_t ? x.top * y.top : RingValue()};
}

}  // namespace

RingValue operator+(RingValue a, const RingValue& b) {
  take_modulus_off(a.limbs_, add_to(a.limbs_, b.limbs_), limbs_of(a.ring_->modulus()));
  return a;
}

RingValue operator-(RingValue a, const RingValue& b) {
  if (subtract_from(a.limbs_, b.limbs_) != 0) add_to(a.limbs_, limbs_of(a.ring_->modulus()));
  return a;
}

RingValue operator*(const RingValue& a, const RingValue& b) { return a.ring_->product(a, b); }

mpz_class RingValue::gcd_with_modulus() const { return gcd(to_mpz(limbs_), ring_->modulus()); }

Ring::Ring(mpz_class modulus)
    : modulus_(std::move(modulus)),
      radix_((mpz_class(1) << limbs_of(modulus_).size() * kLimbBits) % modulus_),
      inverse_(negative_inverse(modulus_, limbs_of(modulus_).size())),
      product_(2 * inverse_.size()),
      quotient_(product_.size()),
      multiple_(product_.size()) {}

RingValue Ring::operator()(i64 x) const {
  mpz_class value = radix_ * x;
  mpz_mod(value.get_mpz_t(), value.get_mpz_t(), modulus_.get_mpz_t());
  RingValue result(this, inverse_.size());
  assign(result.limbs_, limbs_of(value));
  return result;
}

RingValue Ring::product(const RingValue& a, const RingValue& b) const {
  throw_if_interrupted();
  const ConstLimbs n = limbs_of(modulus_);
  const u64 size = n.size();
  RingValue result(this, size);
  multiply(product_, a.limbs_, b.limbs_);
  u64 carry = 0;
  if (size < kWholeReductionLimbs) {
    for (u64 i = 0; i < size; ++i)
      result.limbs_[i] = mpn_addmul_1(&product_[i], n.data(), mp_size(size), product_[i] * inverse_[0]);
    carry = add_to(result.limbs_, product_.slice(size, size));
  } else {
    multiply(quotient_, product_.slice(0, size), inverse_);
    multiply(multiple_, quotient_.slice(0, size), n);
    carry = add_to(product_, multiple_);
    assign(result.limbs_, product_.slice(size, size));
  }
  take_modulus_off(result.limbs_, carry, n);
  return result;
}

// x = 8 T (S^2 + 12) / ((S - 2) (S + 6) (S^2 + 12 S - 12)), y = -4 S (S^2 - 12 S - 12) / ((S - 2) (S + 6)
// (S^2 - 12)).
EdwardsPoint EdwardsPoint::on_curve(const Ring& ring, u64 index) {
  const auto [s, t, w] = Parameters(ring, index + 2);
  const RingValue ww = square(w), ss = square(s), linear = ring(12) * s * ww,
                  constant = ring(12) * square(ww);
  const RingValue shared = (s - twice(ww)) * (s + ring(6) * ww);
  return from_fractions({ring(8) * t * w * (ss + constant), shared * (ss + linear - constant)},
                        {ring(-4) * s * ww * (ss - linear - constant), shared * (ss - constant)});
}

EdwardsPoint EdwardsPoint::doubled(bool for_sum) const {
  const RingValue xx = square(x), yy = square(y), sum = xx + yy;
  return from_fractions({square(x + y) - sum, sum}, {xx - yy, sum - twice(square(z))}, for_sum);
}

EdwardsPoint EdwardsPoint::operator+(const EdwardsPoint& other) const {
  const RingValue xx = x * other.x, yy = y * other.y, zt = z * other.t, tz = t * other.z;
  return from_fractions({tz + zt, yy + xx}, {tz - zt, (x - y) * (other.x + other.y) + yy - xx});
}

// x^2 + y^2 - z^2 = d t^2.
bool EdwardsPoint::shares_curve_with(const EdwardsPoint& other) const {
  const auto excess = [](const EdwardsPoint& p) { return square(p.x) + square(p.y) - square(p.z); };
  return excess(*this) * square(other.t) == excess(other) * square(t);
}

ConicPoint ConicPoint::doubled(bool /*for_sum*/) const {
  return {square(x) + delta * square(y), twice(x * y), delta};
}

ConicPoint ConicPoint::operator+(const ConicPoint& other) const {
  return {x * other.x + delta * (y * other.y), x * other.y + y * other.x, delta};
}

}  // namespace pqrsa
