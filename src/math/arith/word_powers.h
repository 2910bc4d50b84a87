// Modular powers on the active kernel's integer lanes. Secret: every value. Public: their lengths.
#pragma once

#include <vector>

#include "math/arith/natural.h"
#include "math/kernels/kernel.h"

namespace pqrsa {

// One power in each lane. A lane that is never set computes on zeros.
class WordPowers {
 public:
  // Whether the active kernel has integer lanes for moduli of that size.
  static bool take(u64 modulus_bits);

  WordPowers(u64 most_modulus_bits, u64 most_exponent_bits);

  u64 words() const { return words_; }

  // The modulus is odd, with a top limb that is not zero.
  void set(u64 lane, ConstLimbs modulus, ConstLimbs exponent);
  void set(u64 lane, ConstLimbs modulus, ConstLimbs exponent, ConstLimbs base);

  void raise(u64 base);  // 2 or 3.
  void raise_own_bases();

  // The power, reduced. `out` is as long as the lane's modulus.
  void result(Limbs out, u64 lane, ConstLimbs modulus) const;

 private:
  enum Part { kValue, kModulus, kScaled, kBase, kInverse };

  u64* part(Part which) { return &numbers_[which * words_ * code_.lanes]; }
  u64* exponents() { return part(kInverse) + code_.lanes; }
  void scatter(u64* words, ConstLimbs x, u64 count, u64 word_bits, u64 bit = 0) const;
  void set_times_radix(u64* words, ConstLimbs x, ConstLimbs modulus);
  WordPowerArgs job();

  const WordFunctions& code_;
  u64 words_, exponent_bits_, exponent_words_;
  Natural numbers_;
  std::vector<u64> scratch_;
};

}  // namespace pqrsa
