// Products by the floating-point transform of math/kernels/fft.h. A long one is a matrix, as in ntt_passes.h.
// Its shape depends on the caller's threads, and a finished transform does not depend on its shape.
#pragma once

#include <optional>

#include "math/arith/natural.h"
#include "math/kernels/fft.h"

namespace pqrsa {

// Its products are modulo 2^(64 limbs()) + 1.
struct FftPlan {
  u64 points = 0, digit_bits = 0;

  // The cheapest with at least that many limbs, if the active kernel has one and there is memory to spare.
  // `short_limbs` is as for NttPlan::covering.
  static std::optional<FftPlan> covering(u64 limbs, u64 short_limbs);

  u64 values() const { return 2 * points; }
  u64 limbs() const { return values() / kFftGroup * digit_bits; }
};

// Cuts x into digits, and transforms the columns. `plane` has values().
void transform_columns(double* plane, ConstLimbs x, const FftPlan& plan);

// As in ntt_passes.h.
void convolve_rows(double* out, std::span<double* const> factors, std::span<double* const> fresh,
                   const FftPlan& plan);

// Transforms the columns back, and adds up the coefficients, which may be negative. `out` begins at limb
// `first`, a multiple of digit_bits, and what lies below is left out. False if a coefficient fails its check.
bool recombine(Limbs out, u64 first, double* plane, const FftPlan& plan);

// Returns what is carried out of a.
i64 add_signed(Limbs a, i64 x);

// The floating-point transform has a length that is a power of two. A product that is somewhat too long for
// one is found modulo B^m + 1 by that length, and modulo B^k + 1 by a half, a quarter or an eighth of it.
// B is 2^64.

// out = a * b, where a is the longer. False if no such lengths fit, or a transform fails its check.
bool multiply_by_two_moduli(Limbs out, ConstLimbs a, ConstLimbs b);

}  // namespace pqrsa
