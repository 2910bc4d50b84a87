// What a rank prepares once for all its searches of one key, and the confirmation of what others have found.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "base/machine.h"
#include "math/primes/candidates.h"
#include "math/primes/sieve_plan.h"

namespace pqrsa {

struct SearchBudget {
  u64 memory_bytes = 0;
  double round_seconds = 0;   // The most work that may be under way and not yet in the states.
  double horizon_primes = 0;  // About how many primes this rank will search for in all.
  double age_seconds = 0;     // Plan as if it had been searching this long already.
};

class PrimeFinder {
 public:
  PrimeFinder(const Streams& streams, const SearchBudget& budget);

  const Streams& streams() const { return streams_; }
  StreamReader reader() const { return StreamReader(streams_, &progressions_); }
  const TrialDivision& trial() const { return trial_.local(); }
  const SieveCosts& costs() const { return costs_; }
  double mean_candidates() const { return mean_candidates_; }

  // Rounds start short and grow with the rank's age, so that primes come at once and a short job keeps most
  // of its work. The threads are those that pay.
  SieveLimits limits() const;
  SievePlan plan(u64 open_streams) const;

 private:
  Streams streams_;
  mutable KeptProgressions progressions_;
  PerDomain<TrialDivision> trial_;
  SieveCosts costs_;
  SieveLimits limits_;
  double mean_candidates_, started_;

  mutable std::mutex plans_mutex_;
  mutable std::map<u64, SievePlan> plans_;  // By streams.
  mutable double plans_expire_ = 0;
};

// Where there are more threads than cores, one for each core if that is clearly faster, and otherwise all.
// `rate` times that many threads.
u64 threads_that_pay(u64 threads, u64 cores, const std::function<double(u64)>& rate);

// Fermat tests a second, on that many threads at once, over a tenth of a second or more.
double test_rate(u64 prime_bits, u64 threads);

// The second opinion on a batch of hints. Residues catch neither a composite nor a skipped prime.

// Every hint gets a strong test to base 3, and each stream whose number is a multiple of `recheck_every` is
// searched again, unless that is 0. Returns a stream whose hint is wrong, if there is one.
std::optional<u64> find_wrong_hint(const PrimeFinder& finder, u64 first, std::span<const u64> hints,
                                   u64 recheck_every);

}  // namespace pqrsa
