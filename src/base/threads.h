// A rank's threads, and how their work is interrupted.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "base/error.h"
#include "base/types.h"

namespace pqrsa {

// Sets how many threads the calling thread's parallel loops use: fewer, if the system allows no more.
void set_thread_count(u64 threads);

// The threads that a loop started here would get: one, inside another parallel loop.
u64 thread_count();

// Calls body(i) for each i below count, handing out indices as threads come free.
// Rethrows the first exception after every thread has stopped.
void parallel_for(u64 count, const std::function<void(u64)>& body);

// Cuts [0, count) into one contiguous part for each thread, and calls body(first, last) on each.
void parallel_ranges(u64 count, const std::function<void(u64, u64)>& body);

// As parallel_for, unless more threads could share each item, which has loops of `sharing` items of its own.
void parallel_or_within(u64 count, u64 sharing, const std::function<void(u64)>& body);

// For a light pass over memory: calls body(first, count) on pieces that are worth a thread.
void parallel_pieces(u64 count, u64 unit_bytes, const std::function<void(u64, u64)>& body);

// Runs one thread's parallel loops in place of OpenMP, for threads that are already at other work.
class LoopRunner {
 public:
  virtual ~LoopRunner() = default;
  virtual u64 threads() const = 0;
  virtual void run(u64 count, const std::function<void(u64)>& body) = 0;  // As parallel_for.
};

// While this lives, the calling thread's loops go to `runner`, but for those inside another.
class LoopsOn {
 public:
  explicit LoopsOn(LoopRunner* runner);
  LoopsOn(const LoopsOn&) = delete;
  ~LoopsOn();

 private:
  LoopRunner* before_;
};

// Thrown out of a task that was asked to stop.
class Interrupted : public Error {
 public:
  Interrupted() : Error(Status::kStopped, "interrupted") {}
};

// A process runs one task at a time, so one flag serves. Long loops poll it.
void set_interrupt(bool requested);
void throw_if_interrupted();

// What a rank's memory allows each thread for a buffer of its own in a parallel loop.
constexpr u64 kThreadBufferBytes = 2 * kMiB;

// As parallel_ranges, but in fewer parts where each needs more than a thread's allowance.
inline void parallel_ranges_holding(u64 count, u64 buffer_bytes, const std::function<void(u64, u64)>& body) {
  const u64 room = thread_count() * kThreadBufferBytes / std::max(buffer_bytes, kThreadBufferBytes);
  const u64 parts = std::min(count, std::max<u64>(1, room));
  parallel_for(parts, [&](u64 part) { body(count * part / parts, count * (part + 1) / parts); });
}

// Work and span: what some code would take on many cores, found on one.
//
// Its parallel loops are cut as for that many threads. Each item is timed, and is then given to the first of
// the ideal cores to come free. Those share no cache, memory or lock, and meet at no cost.

// In CPU time, so no wait for a disk or a network counts.
struct IdealTimes {
  double work_seconds = 0;
  std::vector<double> seconds;  // On each count of cores.
  u64 loops = 0;

  static IdealTimes of(u64 threads, const std::vector<u64>& cores, const std::function<void()>& work);
};

// When the last of these ends, if each begins in turn on the first core that is free.
double makespan(const std::vector<double>& items, u64 cores);

}  // namespace pqrsa
