// Products of integers in memory, of up to 2^45 bits, on all the caller's threads. No output may overlap an
// input.
#pragma once

#include <optional>

#include "math/arith/fft_passes.h"
#include "math/arith/ntt_passes.h"

namespace pqrsa {

// out = a * b, in a.size() + b.size() limbs. The same span twice is a square, which costs less.
void multiply(Limbs out, ConstLimbs a, ConstLimbs b);

// The memory that multiply needs beside its operands and its result, on any kernel.
u64 multiply_scratch_bytes(u64 a_limbs, u64 b_limbs);

// out = limbs [first, first + out.size()) of a * b, give or take 2^-62 before it is rounded down, modulo
// 2^(64 * out.size()). It is never too large if the window reaches the product's top.
void middle_product(Limbs out, ConstLimbs a, ConstLimbs b, u64 first);

// How some products are computed: in floating point if that is faster and passes its check, or else by the
// exact transform, or else by GMP.
struct Transform {
  std::optional<FftPlan> floating;
  std::optional<NttPlan> exact;

  explicit operator bool() const { return floating || exact; }
  u64 kept_values() const { return floating ? floating->values() : (exact ? exact->cost() : 0); }
};

// For products of which `limbs` limbs are needed, as in NttPlan::covering. A sum has that many `terms`.
Transform transform_for(u64 limbs, u64 short_limbs, u64 terms = 1);

// An operand of products that share a transform. It keeps the span.
struct Factor : Digitized {
  // If not null, it is transformed only once, and kept here in kept_values().
  double* kept = nullptr;
  bool transformed = false;

  // The long operand of middle products, whose windows start no lower than the other operand is long. The
  // transform must cover kWindowGuardLimbs more than it, and than each window's end.
  static Factor of_middle(ConstLimbs limbs) { return {{limbs, kWindowGuardLimbs, true}}; }
};

// One that owns the space in which it is kept.
class KeptOperand : public Factor {
 public:
  KeptOperand(const Factor& factor, const Transform& transform)
      : Factor(factor), planes_(transform.kept_values()) {
    kept = planes_.data();
  }

 private:
  Buffer<double> planes_;
};

// As middle_product, for a * b or a * b + c * d. The same Factor twice costs less.
void sum_of_products(Limbs out, u64 first, std::initializer_list<Factor*> factors,
                     const Transform& transform);

// For a difference of `limbs` limbs. The product's top cancels, so it may wrap around.
Transform transform_for_difference(u64 limbs, u64 a_limbs, u64 b_limbs);

// out = x - a * b, which is known to fit.
void small_difference(Limbs out, ConstLimbs x, Factor& a, Factor& b, const Transform& transform);

// Checks the active kernel's transforms against GMP, and throws WrongResult if it is faulty.
// Returns about how many bytes of a large product one thread makes in a second.
double check_multiplier();

}  // namespace pqrsa
