// Integers modulo two secret 61-bit primes, by which products are checked.
//
// A fault that does not depend on the primes escapes with a chance of about 2^-120. Even an error of 2^45
// bits made to have many such factors has fewer than 2^40, of over 2^54 primes: a chance below 2^-28.
#pragma once

#include <array>

#include "base/crypto.h"
#include "base/types.h"

namespace pqrsa {

using Residue = std::array<u64, 2>;

class ResidueRing {
 public:
  explicit ResidueRing(const Secret& secret);

  static constexpr Residue kZero{0, 0};
  static constexpr Residue kOne{1, 1};

  Residue of(ConstLimbs x) const;
  Residue add(Residue a, Residue b) const;
  Residue subtract(Residue a, Residue b) const;
  Residue multiply(Residue a, Residue b) const;

  // a * 2^(64 * limbs).
  Residue shift(Residue a, u64 limbs) const;

  // The product of the numbers that lie side by side in `leaves`.
  Residue product_of(ConstLimbs leaves, u64 width_limbs) const;

 private:
  Residue of_piece(ConstLimbs x) const;

  Residue primes_{};
  Residue inverses_{};  // As FLINT's n_preinvert_limb gives them.
};

}  // namespace pqrsa
