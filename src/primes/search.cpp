#include "primes/search.h"

#include <algorithm>
#include <deque>

#include "arith/power.h"
#include "base/clock.h"
#include "base/threads.h"
#include "primes/primality.h"

namespace pqrsa {

PrimeFinder::PrimeFinder(const Streams& streams, const SearchBudget& budget)
    : streams_(streams), trial_(streams.prime_limbs()), started_(steady_seconds() - budget.age_seconds) {
  const u64 threads = thread_count();
  parallel_for(threads, [&](u64 thread) {  // The costs are those of a thread that gets no help.
    if (thread == 0) costs_ = SieveCosts::measure(streams_, trial_);
  });
  limits_ = {.memory_bytes = budget.memory_bytes / 2 / threads,
             .primorial_bytes = budget.memory_bytes,
             .round_seconds = budget.round_seconds,
             .horizon_primes = std::max(1.0, budget.horizon_primes / real(threads))};
}

double PrimeFinder::round_seconds() const {
  constexpr double kFirstRoundSeconds = 3;
  constexpr double kShareOfAge = 0.25;
  return std::min(limits_.round_seconds,
                  std::max(kFirstRoundSeconds, kShareOfAge * (steady_seconds() - started_)));
}

SievePlan PrimeFinder::plan(u64 open_streams) const {
  SieveLimits limits = limits_;
  limits.round_seconds = round_seconds();
  return plan_sieve(streams_, costs_, limits, open_streams);
}

// One thread's part of a search. It holds some streams, and takes more as they yield their primes.
class Search::Thread {
 public:
  Thread(Search& search, u64 threads, const std::function<void()>& pulse)
      : search_(search),
        finder_(search.finder_),
        threads_(threads),
        pulse_(pulse),
        reader_(finder_.streams(), finder_.limits().memory_bytes / 8),
        width_(finder_.streams().prime_limbs()) {}

  void run() {
    const u64 fair_share = ceil_div(search_.open_.size(), threads_);
    SievePlan plan;
    u64 planned_for = 0;
    double planned_seconds = 0;
    while (!search_.failed_) {
      const u64 untaken = search_.open_.size() - std::min<u64>(search_.open_.size(), search_.next_open_);
      const u64 within_reach = std::min(fair_share, held_.size() + untaken);
      if (within_reach == 0) return;
      if (within_reach < planned_for - planned_for / 8 || finder_.round_seconds() > 1.25 * planned_seconds) {
        planned_seconds = finder_.round_seconds();
        planned_for = within_reach;
        plan = finder_.plan(within_reach);
        note_bounds(plan);
      }
      take_streams(plan.streams);
      std::vector<Candidate> candidates = trial_divide(plan);
      const bool safe = finder_.streams().is_safe();
      if (safe) trial_divide_halves(candidates, plan);
      for (const u64 bound : plan.batch_log2) {
        candidates = batch_sieve(candidates, bound, false);
        if (safe) candidates = batch_sieve(candidates, bound, true);
      }
      test(candidates);
      std::erase_if(held_, [](const Held& stream) { return stream.found; });
    }
  }

 private:
  struct Held {
    u64 index;
    u64 sieved_to;  // Candidates from here on have not been looked at.
    bool found;
  };
  struct Candidate {
    u32 held, position;
  };

  void note_bounds(const SievePlan& plan) {
    const std::lock_guard lock(search_.bounds_mutex_);
    std::vector<u64>& deepest = search_.bounds_log2_;
    if (deepest.empty() || plan.bounds_log2().back() > deepest.back()) deepest = plan.bounds_log2();
  }

  void take_streams(u64 count) {
    while (held_.size() < count) {
      const u64 next = search_.next_open_++;
      if (next >= search_.open_.size()) return;
      const u64 index = search_.open_[next];
      held_.push_back({index, StreamState::unpack(search_.states_[index]).position, false});
    }
  }

  u64 stream_of(Candidate candidate) const { return search_.ids_[held_[candidate.held].index]; }

  void breathe() {
    throw_if_interrupted();
    const std::unique_lock lock(search_.pulse_mutex_, std::try_to_lock);
    if (lock) pulse_();
  }

  // The survivors of each stream's next window, stream by stream, in order.
  std::vector<Candidate> trial_divide(const SievePlan& plan) {
    std::vector<Candidate> survivors;
    Natural number(width_);
    for (u32 held = 0; held < held_.size(); ++held) {
      u64& position = held_[held].sieved_to;
      for (const u64 end = position + plan.window; position < end; ++position) {
        const Candidate candidate{held, static_cast<u32>(position)};
        if (reader_.read(number, stream_of(candidate), position) &&
            !finder_.trial().has_factor_vartime(number, plan.trial_log2)) {
          survivors.push_back(candidate);
        }
      }
      breathe();
    }
    return survivors;
  }

  void halve_each(Limbs numbers) const {
    for (u64 at = 0; at < numbers.size(); at += width_)
      mpn_rshift(&numbers[at], &numbers[at], mp_size(width_), 1);
  }

  void trial_divide_halves(std::vector<Candidate>& candidates, const SievePlan& plan) {
    Natural half(width_);
    std::erase_if(candidates, [&](Candidate candidate) {
      throw_if_interrupted();
      reader_.read(half, stream_of(candidate), candidate.position);
      halve_each(half);
      return finder_.trial().has_factor_vartime(half, plan.trial_log2);
    });
  }

  std::vector<Candidate> batch_sieve(const std::vector<Candidate>& candidates, u64 bound_log2, bool halves) {
    const u64 leaves = sieve_tree_leaves(width_, bound_log2, finder_.limits().memory_bytes);
    const u64 trees = ceil_div(candidates.size(), leaves);
    std::vector<Candidate> survivors;
    for (u64 tree = 0; tree < trees; ++tree) {
      const u64 first = candidates.size() * tree / trees;
      const auto part = std::span(candidates).subspan(first, candidates.size() * (tree + 1) / trees - first);
      Natural numbers(part.size() * width_);
      for (u64 i = 0; i < part.size(); ++i) {
        reader_.read(numbers.slice(i * width_, width_), stream_of(part[i]), part[i].position);
      }
      if (halves) halve_each(numbers);
      const std::vector<bool> survives = batch_sieve_vartime(numbers, width_, bound_log2);
      for (u64 i = 0; i < part.size(); ++i) {
        if (survives[i]) survivors.push_back(part[i]);
      }
      breathe();
    }
    return survivors;
  }

  // Streams take turns, so a lane tests past a stream's prime only when there are fewer streams than lanes.
  void test(const std::vector<Candidate>& candidates) {
    std::deque<u64> turns;  // For each stream with candidates left, the index of its next one.
    for (u64 i = 0; i < candidates.size(); ++i) {
      if (i == 0 || candidates[i - 1].held != candidates[i].held) turns.push_back(i);
    }
    const u64 lanes = power_lanes(finder_.streams().prime_bits);
    while (!turns.empty() && !search_.failed_) {
      std::vector<Candidate> group;
      while (group.size() < lanes && !turns.empty()) {
        const u64 i = turns.front();
        turns.pop_front();
        if (held_[candidates[i].held].found) continue;
        group.push_back(candidates[i]);
        if (i + 1 < candidates.size() && candidates[i + 1].held == candidates[i].held) turns.push_back(i + 1);
      }
      test_group(group);
      breathe();
    }
    if (!turns.empty()) return;
    for (const Held& stream : held_) {
      if (!stream.found) search_.states_[stream.index] = StreamState{stream.sieved_to, false}.pack();
    }
  }

  // Candidates of one stream are in order, so the first to pass is the stream's prime.
  void test_group(const std::vector<Candidate>& group) {
    std::vector<mpz_class> numbers;
    numbers.reserve(group.size());
    for (const Candidate candidate : group)
      numbers.push_back(reader_.read(stream_of(candidate), candidate.position));
    const std::vector<bool> passed = fermat_tests_vartime(numbers);
    for (u64 i = 0; i < group.size(); ++i) {
      Held& stream = held_[group[i].held];
      if (stream.found) continue;
      stream.found = passed[i] && finder_.streams().takes_vartime(numbers[i]);
      search_.states_[stream.index] =
          StreamState{group[i].position + (stream.found ? 0 : 1), stream.found}.pack();
      if (stream.found) ++search_.found_;
    }
  }

  Search& search_;
  const PrimeFinder& finder_;
  u64 threads_;
  const std::function<void()>& pulse_;
  StreamReader reader_;
  u64 width_;
  std::vector<Held> held_;
};

Search::Search(const PrimeFinder& finder, std::vector<u64> ids, const std::vector<u64>& packed_states)
    : finder_(finder), ids_(std::move(ids)), states_(packed_states.begin(), packed_states.end()) {
  CHECK(states_.size() == ids_.size());
  for (u64 i = 0; i < ids_.size(); ++i) {
    if (!StreamState::unpack(packed_states[i]).found) open_.push_back(i);
  }
  found_ = ids_.size() - open_.size();
}

void Search::run(const std::function<void()>& pulse) {
  if (open_.empty()) return;
  const u64 threads = thread_count();
  // All threads build the primorials together, before each goes its own way.
  for (const u64 bound : finder_.plan(ceil_div(open_.size(), threads)).batch_log2) primorial(bound);
  parallel_for(threads, [&](u64) {
    try {
      Thread(*this, threads, pulse).run();
    } catch (...) {
      failed_ = true;
      throw;
    }
  });
}

std::vector<u64> Search::packed_states() const { return {states_.begin(), states_.end()}; }

std::vector<u64> Search::bounds_log2() const {
  const std::lock_guard lock(bounds_mutex_);
  return bounds_log2_;
}

}  // namespace pqrsa
