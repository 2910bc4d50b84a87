// Numbers on their way to and from the kernels for modular powers.
#pragma once

#include <array>
#include <vector>

#include "math/arith/natural.h"
#include "math/kernels/kernel.h"

namespace pqrsa {

// The arguments and results of the lane kernel for powers, as limbs. Secret: every value. Public: their
// lengths.

// One of the kernel's sizes.
struct LaneShape {
  int digits;
  mpz_class radix;  // R = 2^(22 digits) + 2.

  // The smallest that holds moduli of up to kPowerMostBits.
  static const LaneShape& of(u64 modulus_bits);
};

// One number below R for each lane of the active kernel. A lane that is never set holds zero.
struct LaneNumbers {
  alignas(64) std::array<double, kPowerDigits * kMostLanes> digits{};

  void set(const LaneShape& shape, u64 lane, ConstLimbs x);
};

class LanePowers {
 public:
  explicit LanePowers(const LaneShape& shape) : shape_(shape) {}

  // `inverse` is -1/N mod R, and `one` is R mod N.
  void set(u64 lane, ConstLimbs modulus, ConstLimbs inverse, ConstLimbs one, ConstLimbs exponent);

  PowerArgs job(u64 exponent_bits, u64 base, PowerForm form);

  // A non-negative number, of at most one limb more than R's digits fill, that is congruent to the lane's
  // result.
  Natural result(u64 lane, ConstLimbs modulus) const;

 private:
  LaneNumbers value_, modulus_, inverse_;
  const LaneShape& shape_;
  std::array<std::array<u64, kPowerMostBits / kLimbBits + 1>, kMostLanes> exponents_{};
  std::array<const u64*, kMostLanes> exponent_of_{};
};

// Modular powers on the active kernel's integer lanes. Secret: every value. Public: their lengths.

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
