// The arguments and results of the lane kernel for powers, as limbs. Secret: every value. Public: their
// lengths.
#pragma once

#include <array>

#include "math/arith/natural.h"
#include "math/kernels/kernel.h"

namespace pqrsa {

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

}  // namespace pqrsa
