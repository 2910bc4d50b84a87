// Arithmetic at about a prime's size, by GMP's side-channel silent functions.
// Secret: every value, and the modulus. Public: their lengths, and the exponents of a PowerTerm.
#pragma once

#include "math/arith/power_steps.h"

namespace pqrsa {

using Digits = std::vector<u64>;  // Limbs, which unlike a Natural's can be copied.

inline Digits digits_of(ConstLimbs x) { return {x.begin(), x.end()}; }

Digits silent_product(ConstLimbs a, ConstLimbs b);

// The modulus's top limb is not zero. Each result is reduced, in as many limbs as it has. One object serves
// one thread.
class ConstantTimeModulus {
 public:
  explicit ConstantTimeModulus(ConstLimbs modulus) : m_(digits_of(modulus)) {}

  ConstLimbs limbs() const { return m_; }

  Digits reduce(ConstLimbs x) const;
  Digits multiply(ConstLimbs a, ConstLimbs b) const;
  Digits product_of_powers(const PowerTerms<Digits>& terms) const;

  // These take reduced values.
  Digits add(Digits a, ConstLimbs b) const;
  Digits subtract(Digits a, ConstLimbs b) const;

  // For an odd modulus, a reduced base and a secret exponent.
  Digits power(ConstLimbs base, ConstLimbs exponent, u64 exponent_bits) const;

  // Empty unless x is a unit. The inversion takes variable time, so it sees only x times a random number, but
  // it does see the modulus.
  Digits inverse(ConstLimbs x) const;

 private:
  mp_size_t size() const { return mp_size(m_.size()); }
  Digits reduced_value() const;
  u64* scratch(mp_size_t limbs) const;

  Digits m_;
  mutable Digits value_, scratch_;
};

// The exponents that give the e-th root modulo a prime p, and 1 over it: d = 1/e mod (p - 1), and p - 1 - d.
// e is odd, and coprime to p - 1. Each has as many limbs as p.
struct RootExponents {
  Digits root, inverse_root;

  RootExponents(ConstLimbs p, const mpz_class& e);
};

}  // namespace pqrsa
