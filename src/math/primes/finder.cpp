#include "math/primes/finder.h"

#include <bit>
#include <numeric>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "math/arith/power.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"

namespace pqrsa {

PrimeFinder::PrimeFinder(const Streams& streams, const SearchBudget& budget)
    : streams_(streams),
      progressions_(budget.memory_bytes / 16),
      trial_(TrialDivision(streams.prime_limbs())),
      limits_{thread_count(), budget.memory_bytes, budget.round_seconds,
              std::max(1.0, budget.horizon_primes)},
      mean_candidates_(StreamDensity(streams).candidates_per_prime()),
      started_(steady_seconds() - budget.age_seconds) {
  parallel_for(limits_.threads, [&](u64 thread) {  // The costs are those of a thread that gets no help.
    if (thread == 0) costs_ = SieveCosts::measure(streams_, trial());
  });
  constexpr double kWorthTimingSeconds = 60;
  if (limits_.threads > 1 && limits_.threads <= allowed_cpus() &&
      plan(1024).seconds_per_prime * budget.horizon_primes > kWorthTimingSeconds * real(limits_.threads)) {
    limits_.threads =
        threads_that_pay(limits_.threads, allowed_cores(), std::bind_front(test_rate, streams.prime_bits));
    plans_.clear();
  }
}

SieveLimits PrimeFinder::limits() const {
  constexpr double kFirstRoundSeconds = 3;
  constexpr double kShareOfAge = 0.25;
  SieveLimits now = limits_;
  now.round_seconds =
      std::min(now.round_seconds, std::max(kFirstRoundSeconds, kShareOfAge * (steady_seconds() - started_)));
  return now;
}

// With short primes, planning a round would take as long as sieving it. So counts are rounded to three bits,
// and a plan serves for a while.
SievePlan PrimeFinder::plan(u64 open_streams) const {
  constexpr double kLifeSeconds = 1;
  const u64 unit = std::max<u64>(1, std::bit_floor(open_streams) / 4), streams = open_streams / unit * unit;
  const std::lock_guard lock(plans_mutex_);
  if (steady_seconds() >= plans_expire_) {
    plans_.clear();
    plans_expire_ = steady_seconds() + kLifeSeconds;
  }
  if (!plans_.contains(streams)) plans_[streams] = plan_sieve(streams_, costs_, limits(), streams);
  return plans_[streams];
}

// Only tests are timed. The sieve waits more for memory, and so gains more from a second thread.
u64 threads_that_pay(u64 threads, u64 cores, const std::function<double(u64)>& rate) {
  constexpr double kClearGain = 1.05;
  if (threads <= cores) return threads;
  double all = 0, some = 0;
  for (int turn = 0; turn < 3; ++turn) {
    all = std::max(all, rate(threads));
    some = std::max(some, rate(cores));
  }
  return some > kClearGain * all ? cores : threads;
}

double test_rate(u64 prime_bits, u64 threads) {
  const std::vector<Power> powers = sample_powers(power_lanes(prime_bits), prime_bits, prime_bits);
  std::vector<double> rates(threads);
  parallel_for(threads, [&](u64 thread) {
    rates[thread] = real(powers.size()) / mean_seconds(0.1, [&] { powers_vartime(2, powers); });
  });
  return std::reduce(rates.begin(), rates.end());
}

std::optional<u64> find_wrong_hint(const PrimeFinder& finder, u64 first, std::span<const u64> hints,
                                   u64 recheck_every) {
  constexpr u64 kNone = UINT64_MAX;
  std::atomic<u64> wrong{kNone};
  const Streams& streams = finder.streams();
  const u64 lanes = power_lanes(streams.prime_bits);
  const u64 width = streams.prime_limbs();
  parallel_for(ceil_div(hints.size(), lanes), [&](u64 group) {
    throw_if_interrupted();
    const u64 begin = group * lanes;
    const u64 count = std::min(lanes, hints.size() - begin);
    const Natural primes = regenerate_primes(streams, first + begin, hints.subspan(begin, count));
    std::vector<mpz_class> numbers(count);
    for (u64 i = 0; i < count; ++i) numbers[i] = to_mpz(primes.slice(i * width, width));
    const std::vector<bool> passed = strong_tests_vartime(numbers);
    for (u64 i = 0; i < count; ++i) {
      if (!passed[i] || !streams.takes_vartime(numbers[i])) wrong = first + begin + i;
    }
  });
  if (wrong != kNone) return wrong;
  if (recheck_every == 0) return std::nullopt;

  std::vector<u64> ids;
  for (u64 id = round_up(first, recheck_every); id < first + hints.size(); id += recheck_every)
    ids.push_back(id);
  Search search(finder, ids, std::vector<u64>(ids.size()));
  search.run([] {});
  const std::vector<u64> states = search.packed_states();
  for (u64 i = 0; i < ids.size(); ++i) {
    if (std::min(StreamState::unpack(states[i]).position, streams.far_position()) != hints[ids[i] - first])
      return ids[i];
  }
  return std::nullopt;
}

}  // namespace pqrsa
