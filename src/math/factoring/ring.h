// The integers modulo an odd N, with nothing but sums and products: all that a ring algorithm needs. N is
// public.
#pragma once

#include <vector>

#include "math/arith/multiply.h"

namespace pqrsa {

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

}  // namespace pqrsa
