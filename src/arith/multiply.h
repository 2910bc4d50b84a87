// Products of integers in memory, of up to 2^45 bits, on all the caller's threads. No output may overlap an
// input.
#pragma once

#include <optional>

#include "arith/natural.h"
#include "arith/ntt_plan.h"

namespace pqrsa {

// out = a * b, in a.size() + b.size() limbs. The same span twice is a square, which costs less.
void multiply(Limbs out, ConstLimbs a, ConstLimbs b);

// The memory that multiply needs beside its operands and its result, on any kernel.
u64 multiply_scratch_bytes(u64 a_limbs, u64 b_limbs);

// out = limbs [first, first + out.size()) of a * b, give or take 1, modulo 2^(64 * out.size()).
void middle_product(Limbs out, ConstLimbs a, ConstLimbs b, u64 first);

// out = x modulo 2^(64 * out.size()) - 1. Zero may come out as all ones.
void fold(Limbs out, ConstLimbs x);

// An operand that is transformed once, for many products with others of up to `b_limbs`. It keeps the span.
class Factor {
 public:
  static Factor for_whole(ConstLimbs a, u64 b_limbs);
  static Factor for_middle(ConstLimbs a, u64 b_limbs, u64 first, u64 count);
  static Factor for_wrapped(ConstLimbs a, u64 b_limbs, u64 least_limbs);

  // As multiply, but `out` may be any length that holds the product.
  void whole(Limbs out, ConstLimbs b) const { middle(out, b, 0); }

  // As middle_product. The window must end within the one that was asked for, and may start lower only by
  // as much as `b` is shorter.
  void middle(Limbs out, ConstLimbs b, u64 first) const;

  // out = a * b modulo 2^(64 * wrap_limbs()) - 1, as fold gives it.
  void wrapped(Limbs out, ConstLimbs b) const;
  u64 wrap_limbs() const { return wrap_limbs_; }

 private:
  Factor(ConstLimbs a, std::optional<NttPlan> plan, u64 wrap_limbs);

  ConstLimbs a_;
  std::optional<NttPlan> plan_;  // None where GMP is faster.
  u64 wrap_limbs_;
  Buffer<double> planes_;
};

// Checks the active kernel's transform against GMP, and throws WrongResult if it is faulty.
// Returns about how many bytes of a large product one thread makes in a second.
double check_multiplier();

}  // namespace pqrsa
