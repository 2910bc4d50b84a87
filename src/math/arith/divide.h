// Division as multiplication by a Newton reciprocal. B is 2^64.
#pragma once

#include "math/arith/multiply.h"

namespace pqrsa {

// B^(d.size() + precision_limbs) / d, within 3, in precision_limbs + 2 limbs. d's top limb is not zero.
Natural reciprocal(ConstLimbs d, u64 precision_limbs);

constexpr u64 kReciprocalGuardLimbs = 2;

// A divisor with its reciprocal, both transformed once for all the reductions by it. One object serves one
// thread.
class Divisor {
 public:
  // Each step of a reduction removes up to `step_limbs` limbs. d is not zero; its span is kept.
  Divisor(ConstLimbs d, u64 step_limbs);
  // With a reciprocal that is at hand, to within 6. Its precision is kReciprocalGuardLimbs more than a step.
  Divisor(ConstLimbs d, Natural reciprocal);

  // x mod d, in as many limbs as d has without its high zeros.
  // Adds the quotient to `quotient`, if that is not empty. It needs as many limbs as x has more than d, and
  // one.
  Natural reduce_vartime(ConstLimbs x, Limbs quotient = {}) const;

  // out = the first limbs after the point of x / d, within 4 units of the last, modulo 1.
  // It has at most `step_limbs` limbs.
  void fraction_vartime(Limbs out, ConstLimbs x) const;

 private:
  Natural reduce_step(Limbs rest, ConstLimbs value) const;
  u64 precision_limbs() const { return step_limbs_ + kReciprocalGuardLimbs; }

  ConstLimbs d_;
  u64 step_limbs_;
  Natural reciprocal_;
  Transform for_quotient_, for_rest_;
  mutable std::optional<KeptOperand> by_reciprocal_, by_divisor_;  // Made by the first step that needs them.
};

}  // namespace pqrsa
