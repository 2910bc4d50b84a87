// How the passes of both transforms go through a matrix in memory.
#pragma once

#include "base/threads.h"
#include "math/arith/tuning.h"

namespace pqrsa {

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
