// The thresholds of in-memory arithmetic, and how its passes go through memory.
#pragma once

#include "base/threads.h"
#include "math/kernels/fft.h"

namespace pqrsa {

// Tests lower the thresholds, to cross each one with small numbers.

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

// How the passes of both transforms go through a matrix in memory.

constexpr u64 kCacheLineBytes = 64;
constexpr u64 kRowsAhead = 4;  // A strip's rows are too far apart for the hardware to prefetch.

template <class Body>
void share_out(u64 count, u64 values, u64 buffer_values, const Body& body) {
  values < tuning.threaded_values ? body(0, count)
                                  : parallel_ranges_holding(count, buffer_values * sizeof(double), body);
}

inline void prefetch(const void* memory, u64 bytes) {
  for (u64 at = 0; at < bytes; at += kCacheLineBytes)
    __builtin_prefetch(static_cast<const char*>(memory) + at);
}

}  // namespace pqrsa
