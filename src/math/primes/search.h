// Finding the first prime of each of many streams, on all of a rank's threads.
#pragma once

#include <functional>
#include <memory>

#include "math/primes/round.h"

namespace pqrsa {

// What a run of a search did.
struct SearchCounts {
  u64 rounds = 0, tests = 0, empty_lanes = 0;
  u64 locks = 0;  // Of those that all threads share.
  SieveSeconds sieve;
  double test_seconds = 0;
  double alone_seconds = 0;  // CPU time in the steps of rounds that only one thread can do.
  std::vector<double> thread_cpu_seconds;
};

class Search {
 public:
  // `packed_states` has one entry for each of the streams `ids`.
  Search(const PrimeFinder& finder, std::vector<u64> ids, const std::vector<u64>& packed_states);

  // Returns when every stream has its prime. Calls `pulse` every few milliseconds of testing, on one thread
  // at a time. If it throws, or the rank is interrupted, the states stay valid.
  //
  // Once too few streams are left to fill all lanes, the threads begin on `next` too, if there is one. That
  // keeps what is sieved and not yet tested, for its own run.
  SearchCounts run(const std::function<void()>& pulse, Search* next = nullptr);

  // A search is this many times as large as the part of it that overlaps the next, or more.
  static constexpr u64 kOverlapDivisor = 16;

  // Safe from any thread at any time.
  std::vector<u64> packed_states() const;
  u64 found() const { return found_; }

  // The deepest bounds that a round used.
  std::vector<u64> bounds_log2() const;

 private:
  class Team;

  void note_bounds(const SievePlan& plan);

  const PrimeFinder& finder_;
  std::vector<u64> ids_;
  std::vector<std::atomic<u64>> states_;
  std::atomic<u64> found_{0};
  std::vector<std::shared_ptr<StreamCursor>> untested_;  // From a run of the search before this one.
  mutable std::mutex bounds_mutex_;
  std::vector<u64> bounds_log2_;
};

u64 count_found(const std::vector<u64>& packed_states);

}  // namespace pqrsa
