// Finding the first prime of each of many streams, on all of a rank's threads.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "primes/sieve_plan.h"

namespace pqrsa {

// How far one stream has been searched: every candidate before `position` is composite, and if `found`,
// the one at `position` passed the Fermat test. Packed, a larger value is further on.
struct StreamState {
  u64 position = 0;
  bool found = false;

  u64 pack() const { return 2 * position + (found ? 1 : 0); }
  static StreamState unpack(u64 packed) { return {packed / 2, packed % 2 != 0}; }
  Hint hint() const { return static_cast<Hint>(std::min(position, kFarHint)); }
};

struct SearchBudget {
  u64 memory_bytes = 0;
  double round_seconds = 0;   // The most work that may be under way and not yet in the states.
  double horizon_primes = 0;  // About how many primes this rank will search for in all.
  double age_seconds = 0;     // Plan as if it had been searching this long already.
};

// What a rank prepares once for all its searches of one key.
class PrimeFinder {
 public:
  PrimeFinder(const Streams& streams, const SearchBudget& budget);

  const Streams& streams() const { return streams_; }
  const TrialDivision& trial() const { return trial_; }
  const SieveLimits& limits() const { return limits_; }
  const SieveCosts& costs() const { return costs_; }
  SievePlan plan(u64 open_streams) const;

  // Rounds start short and grow with the rank's age, so that primes come at once and a short job keeps most
  // of its work.
  double round_seconds() const;

 private:
  Streams streams_;
  TrialDivision trial_;
  SieveCosts costs_;
  SieveLimits limits_;
  double started_;
};

class Search {
 public:
  // `packed_states` has one entry for each of the streams `ids`.
  Search(const PrimeFinder& finder, std::vector<u64> ids, const std::vector<u64>& packed_states);

  // Returns when every stream has its prime. Calls `pulse` every few milliseconds of testing, on one thread
  // at a time. If it throws, or the rank is interrupted, the states stay valid.
  void run(const std::function<void()>& pulse);

  // Safe from any thread at any time.
  std::vector<u64> packed_states() const;
  u64 found() const { return found_; }

  // The deepest bounds that a round used.
  std::vector<u64> bounds_log2() const;

 private:
  class Thread;

  const PrimeFinder& finder_;
  std::vector<u64> ids_;
  std::vector<std::atomic<u64>> states_;
  std::atomic<u64> found_{0};
  std::vector<u64> open_;  // Indices of the streams without a prime when the search began.
  std::atomic<u64> next_open_{0};
  std::atomic<bool> failed_{false};
  std::mutex pulse_mutex_;
  mutable std::mutex bounds_mutex_;
  std::vector<u64> bounds_log2_;
};

}  // namespace pqrsa
