// Modular powers on the active kernel's integer lanes. Secret: every value. Public: their lengths.
#pragma once

#include <array>

#include "arith/natural.h"
#include "kernels/kernel.h"

namespace pqrsa {

// Up to kWordLanes powers at once. A lane that is never set computes on zeros.
class WordPowers {
 public:
  explicit WordPowers(u64 most_modulus_bits);

  u64 words() const { return words_; }

  // The modulus is odd, with a top limb that is not zero. The exponent has at most kPowerMostBits.
  void set(u64 lane, ConstLimbs modulus, ConstLimbs exponent);
  void set(u64 lane, ConstLimbs modulus, ConstLimbs exponent, ConstLimbs base);

  void raise(u64 base, u64 exponent_bits);  // 2 or 3.
  void raise_own_bases(u64 exponent_bits);

  // Congruent to the power, and at most the modulus.
  Natural result(u64 lane) const;

 private:
  using Words = std::array<u64, (kPowerMostBits / kExponentWordBits + 1) * kWordLanes>;

  WordPowerJob job(u64 exponent_bits);

  alignas(64) Words value_{}, modulus_{}, base_{}, exponent_{};
  alignas(64) std::array<u64, kWordLanes> inverse_{};
  u64 words_;
};

}  // namespace pqrsa
