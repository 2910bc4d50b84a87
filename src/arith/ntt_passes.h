// The three passes of a product by transform, on matrices in memory. A tile is such a matrix too: some of the
// columns of a larger one, or one of its rows.
#pragma once

#include "arith/natural.h"
#include "arith/ntt_plan.h"

namespace pqrsa {

// Cuts x into digits, row by row, and transforms the columns modulo one prime. `plane` has used_values().
void transform_columns(double* plane, ConstLimbs x, const NttPlan& plan, u64 prime);

// Completes the transform of every row of a plane.
void transform_rows(double* plane, const NttPlan& plan, u64 prime);

// Transforms each row of `plane`, multiplies it by the same row of `other`, and transforms it back.
// `other` has had transform_rows already, or is `plane` itself, for a square.
void convolve_rows(double* plane, const double* other, const NttPlan& plan, u64 prime);

// The same where neither has: each pair of rows is done while it is in the cache. `other` is overwritten.
void convolve_fresh_rows(double* plane, double* other, const NttPlan& plan, u64 prime);

// convolve_fresh_rows for a single row of a larger transform, with all threads on it.
void convolve_long_row(double* row, double* other, u64 length, u64 node, u64 prime);

// Where recombine puts the sum of the coefficients.
struct Recombination {
  Limbs out;
  u64 first = 0;  // `out` starts at this limb. If it is not 0, the result may be 1 too small.
  u64 row_stride_limbs =
      0;           // Rows are this far apart: row_limbs() for one integer, or more to keep them apart.
  u64 length = 0;  // Of the whole transform.
};

// Transforms the columns of one plane for each prime back, and adds up the coefficients.
void recombine(const Recombination& target, const double* planes, const NttPlan& plan);

}  // namespace pqrsa
