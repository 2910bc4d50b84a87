// The three passes of a product by transform, on matrices in memory. A tile is such a matrix too: some of the
// columns of a larger one, or one of its rows.
#pragma once

#include "math/arith/natural.h"
#include "math/arith/ntt_plan.h"

namespace pqrsa {

// An operand, as a transform takes it.
struct Digitized {
  ConstLimbs limbs;
  u64 padding = 0;         // It is taken with this many zero limbs below it.
  bool completed = false;  // As math/kernels/ntt.h describes.
};

// Cuts x into digits, row by row, and transforms the columns modulo one prime. `plane` has used_values().
void transform_columns(double* plane, const Digitized& x, const NttPlan& plan, u64 prime);

// Multiplies two planes row by row, or adds two such products of four, and transforms the rows of the result
// back. The rows of each plane in `fresh` are transformed first, while they are in the cache; those of the
// others have been already. Any of the factors and the result may be the same.
void convolve_rows(double* out, std::span<double* const> factors, std::span<double* const> fresh,
                   const NttPlan& plan, u64 prime);

// The same for a single row of a larger transform, with all threads on it. Every factor is fresh, and the
// first becomes the result.
void convolve_long_row(std::span<double* const> factors, u64 length, u64 node, u64 prime);

// Where recombine puts the sum of the coefficients.
struct Recombination {
  Limbs out;
  u64 first = 0;  // `out` starts at this limb. What lies kWindowGuardLimbs below may be left out.
  // Rows are this far apart: row_limbs() for one integer, or more to keep them apart.
  u64 row_stride_limbs = 0;
  u64 length = 0;          // Of the whole transform.
  bool completed = false;  // An operand was.
};

// Transforms the columns of one plane for each prime back, and adds up the coefficients.
void recombine(const Recombination& target, const double* planes, const NttPlan& plan);

}  // namespace pqrsa
