#include "math/factoring/ring.h"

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

}  // namespace pqrsa
