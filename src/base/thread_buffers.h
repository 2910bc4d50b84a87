// Parallel loops whose parts each hold a buffer.
#pragma once

#include <algorithm>

#include "base/threads.h"

namespace pqrsa {

// What a rank's memory allows each thread for such a buffer.
constexpr u64 kThreadBufferBytes = 2 * kMiB;

// As parallel_ranges, but in fewer parts where each needs more than a thread's allowance.
inline void parallel_ranges_holding(u64 count, u64 buffer_bytes, const std::function<void(u64, u64)>& body) {
  const u64 room = thread_count() * kThreadBufferBytes / std::max(buffer_bytes, kThreadBufferBytes);
  const u64 parts = std::min(count, std::max<u64>(1, room));
  parallel_for(parts, [&](u64 part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace pqrsa
