// The thresholds of in-memory arithmetic. Tests lower them, to cross each one with small numbers.
#pragma once

#include "math/kernels/fft.h"

namespace pqrsa {

struct Tuning {
  u64 crossover_limbs = 0;          // From here on the transform multiplies. Zero leaves it to the kernel.
  u64 fft_points = kFftMostPoints;  // The longest floating-point transform,
  u64 fft_row_points = 1 << 19;     // and the longest that one thread takes as a single row.
  u64 threaded_values = 1 << 15;    // A shorter transform runs on one thread.
  u64 threaded_limbs = 1 << 16;     // The same for a sum or a copy.
  u64 strip_values = 1 << 13;       // The columns that are transformed together, in the L2 cache.
  u64 streamed_values = 1 << 21;    // From here on, strips are written past the caches.
  u64 row_values = 1 << 14;         // The length that rows are kept to, while their count allows.
  u64 unbalanced_ratio = 8;         // From here on the longer operand is cut into pieces.
  u64 newton_limbs = 400;           // A shorter reciprocal or divisor is left to GMP's division.
};

// Not to be changed while any thread computes.
inline Tuning tuning;

}  // namespace pqrsa
