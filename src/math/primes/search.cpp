#include "math/primes/search.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/clock.h"
#include "math/arith/power.h"
#include "math/primes/loop_queue.h"
#include "math/primes/primality.h"

namespace pqrsa {

// A stream is free, or in a round that is being sieved, or a lead that is being tested, until it has its
// prime. A thread does the first of these that it can: help with a round, begin one, test leads that it has
// to itself, or join in testing those of others.
class Search::Team {
 public:
  Team(Search& own, Search* next, const std::function<void()>& pulse)
      : finder_(own.finder_),
        limits_(finder_.limits()),
        threads_(std::min(thread_count(), limits_.threads)),
        lanes_(power_lanes(finder_.streams().prime_bits)),
        pulse_(pulse),
        own_(own) {
    enter(own_);
    if (next != nullptr) enter(next_.emplace(*next));
    done_ = own_.open == 0;
  }

  SearchCounts run() {
    if (done_) return {};
    counts_.thread_cpu_seconds.resize(threads_);
    parallel_for(threads_, [&](u64 thread) {
      const double start = thread_cpu_seconds();
      try {
        work();
      } catch (...) {
        const auto lock = locked();
        if (!failure_) failure_ = std::current_exception();
        done_ = true;
        loops_.announce();
      }
      counts_.thread_cpu_seconds[thread] = thread_cpu_seconds() - start;
    });
    if (failure_) std::rethrow_exception(failure_);
    // No test is under way, so each lead that has not ended has more, and is the next search's.
    std::erase_if(queue_, [](const LeadPtr& lead) { return !lead->has_more(); });
    std::ranges::sort(queue_, {}, [](const LeadPtr& lead) { return &lead->state(); });
    if (next_) next_->search.untested_.assign(queue_.begin(), std::unique(queue_.begin(), queue_.end()));
    counts_.locks += loops_.locks();
    return counts_;
  }

 private:
  using LeadPtr = std::shared_ptr<StreamCursor>;
  using Lock = std::unique_lock<std::mutex>;
  static constexpr double kHandSeconds = 0.004;  // The least work for which a thread takes the lock.
  static constexpr double kPulseSeconds = 0.001;
  static constexpr double kDrainingWindow = 3;  // In mean distances to a prime.

  struct Batch {
    explicit Batch(Search& whose) : search(whose) {}
    Search& search;
    std::deque<u64> free;  // Indices of streams.
    u64 open = 0;
  };

  struct Round {
    SievePlan plan;
    std::vector<SieveWindow> windows;
    std::vector<std::atomic<u64>*> states;
  };

  // What one thread holds, and has yet to report.
  struct Hand {
    std::deque<LeadPtr> leads;
    std::vector<const std::atomic<u64>*> ended;
    SearchCounts counts;
    double since_pulse = 0;
  };

  // A round's loops, and the CPU time that its thread spends in them.
  class Loops : public LoopRunner {
   public:
    explicit Loops(Team& team) : team_(team) {}
    u64 threads() const override { return team_.threads_; }
    void run(u64 count, const std::function<void(u64)>& body) override {
      if (team_.done_)
        throw Interrupted();  // Another thread has failed, and its error is the one that counts.
      seconds -= thread_cpu_seconds();
      team_.loops_.run(count, body);
      seconds += thread_cpu_seconds();
    }
    double seconds = 0;

   private:
    Team& team_;
  };

  void enter(Batch& batch) {
    Search& search = batch.search;
    std::vector<bool> sieved(search.ids_.size());
    for (LeadPtr& lead : std::exchange(search.untested_, {})) {
      sieved[&lead->state() - search.states_.data()] = true;
      queue_.push_back(std::move(lead));
      ++testing_;
    }
    for (u64 i = 0; i < sieved.size(); ++i) {
      if (StreamState::unpack(search.states_[i]).found) continue;
      ++batch.open;
      if (!sieved[i]) batch.free.push_back(i);
    }
  }

  Lock locked() {
    Lock lock(mutex_);
    ++counts_.locks;
    return lock;
  }

  void work() {
    Hand hand;
    while (true) {
      const u64 seen = loops_.news();
      if (done_) break;
      throw_if_interrupted();
      if (loops_.help()) continue;
      if (hand.leads.size() < lanes_) {
        if (std::optional<Round> round = refill(hand)) {
          sieve(*round, hand);
          continue;
        }
      }
      hand.leads.empty() ? loops_.wait(seen) : test(hand);
    }
    const Lock lock = locked();
    report(hand);
    queue_.insert(queue_.end(), hand.leads.begin(), hand.leads.end());
    counts_.tests += hand.counts.tests;
    counts_.empty_lanes += hand.counts.empty_lanes;
    counts_.sieve.add(hand.counts.sieve);
    counts_.test_seconds += hand.counts.test_seconds;
    counts_.alone_seconds += hand.counts.alone_seconds;
  }

  bool is_own(const std::atomic<u64>* state) const {
    const std::vector<std::atomic<u64>>& states = own_.search.states_;
    return !std::less()(state, states.data()) && std::less()(state, states.data() + states.size());
  }

  // Those from here to refill need the lock. A round that is under way is finished, so as not to be lost.
  void report(Hand& hand) {
    for (const std::atomic<u64>* state : hand.ended) {
      Batch& batch = is_own(state) ? own_ : next_.value();
      if (StreamState::unpack(*state).found) {
        --batch.open;
        ++batch.search.found_;
      } else {
        batch.free.push_front(state - batch.search.states_.data());
      }
    }
    testing_ -= hand.ended.size();
    hand.ended.clear();
    if (own_.open == 0 && rounds_ == 0 && !done_.exchange(true)) loops_.announce();
  }

  bool draining() const {
    return next_ && own_.open <= std::min(threads_ * lanes_, own_.search.ids_.size() / kOverlapDivisor);
  }

  // A round waits until it is full, or has as many streams as are being tested, since a larger one sieves
  // deeper.
  std::optional<Round> begin_round(bool starving) {
    const u64 free = own_.free.size() + (draining() ? next_->free.size() : 0);
    const bool due = starving ? rounds_ < limits_.most_rounds()
                              : rounds_ == 0 && real(queue_.size()) <=
                                                    limits_.early_share() * real(std::min(free, full_round_));
    if (!due || own_.open == 0 || free == 0 || free < std::min(testing_, full_round_)) return std::nullopt;
    Round round{finder_.plan(free)};
    u64 candidates = 0;
    const auto take_from = [&](Batch& batch, u64 window) {
      for (; !batch.free.empty() && (candidates == 0 || candidates + window <= round.plan.most_candidates);
           batch.free.pop_front()) {
        std::atomic<u64>& state = batch.search.states_[batch.free.front()];
        round.windows.push_back(
            {batch.search.ids_[batch.free.front()], StreamState::unpack(state).position, window});
        round.states.push_back(&state);
        candidates += window;
      }
    };
    // The last streams take long windows, so that they end long before the next search does.
    const auto long_window =
        static_cast<u64>(std::min(kDrainingWindow * finder_.mean_candidates(), kMostWindow));
    take_from(own_, draining() ? long_window : round.plan.window);
    if (draining()) take_from(*next_, round.plan.window);
    full_round_ = round.plan.most_candidates / round.plan.window;
    ++rounds_;
    ++counts_.rounds;
    return round;
  }

  void take_from_queue(Hand& hand) {
    const u64 wanted = std::max(lanes_, std::min(handful_, queue_.size() / threads_));
    const u64 last_ones = 2 * threads_ * std::max(lanes_, handful_);
    for (; hand.leads.size() < wanted && !queue_.empty(); queue_.pop_front()) {
      if (queue_.size() <= last_ones) joinable_.push_back(queue_.front());
      if (joinable_.size() > last_ones) joinable_.pop_front();
      hand.leads.push_back(std::move(queue_.front()));
    }
  }

  // Tests past a stream's prime are wasted, but no more than lanes that stand empty.
  void join_others(Hand& hand) {
    for (; hand.leads.size() < lanes_ && !joinable_.empty(); joinable_.pop_front()) {
      if (!joinable_.front()->has_more()) continue;
      hand.leads.push_back(joinable_.front());
      joinable_.push_back(joinable_.front());
    }
  }

  std::optional<Round> refill(Hand& hand) {
    const Lock lock = locked();
    report(hand);
    take_from_queue(hand);
    if (std::optional<Round> round = begin_round(false)) return round;
    join_others(hand);
    return hand.leads.empty() ? begin_round(true) : std::nullopt;
  }

  void sieve(Round& round, Hand& hand) {
    const double start = thread_cpu_seconds();
    Loops loops(*this);
    std::vector<LeadPtr> leads(round.windows.size());
    std::atomic<u64> survivors{0};
    {
      const LoopsOn shared(&loops);
      hand.counts.sieve.add(sieve_round(round.windows, finder_, round.plan));
      parallel_ranges(leads.size(), [&](u64 first, u64 last) {
        u64 count = 0;
        for (u64 i = first; i < last; ++i) {
          count += round.windows[i].positions.size();
          leads[i] = std::make_shared<StreamCursor>(std::move(round.windows[i]), *round.states[i]);
        }
        survivors += count;
      });
    }
    for (u64 i = 0; i < leads.size(); ++i) {
      if (!leads[i]->has_more()) hand.ended.push_back(round.states[i]);
    }
    std::erase_if(leads, [](const LeadPtr& lead) { return !lead->has_more(); });
    const auto others =
        std::ranges::find_if(leads, [&](const LeadPtr& lead) { return !is_own(&lead->state()); });
    own_.search.note_bounds(round.plan);
    if (others != leads.end()) next_->search.note_bounds(round.plan);
    {
      const Lock lock = locked();
      queue_.insert(queue_.end(), std::move_iterator(others), std::move_iterator(leads.end()));
      queue_.insert(draining() ? queue_.begin() : queue_.end(), std::move_iterator(leads.begin()),
                    std::move_iterator(others));
      testing_ += round.states.size();
      handful_ =
          static_cast<u64>(kHandSeconds / finder_.costs().test * real(leads.size()) / real(survivors + 1));
      --rounds_;
      report(hand);
    }
    loops_.announce();
    hand.counts.alone_seconds += thread_cpu_seconds() - start - loops.seconds;
    pulse(hand, INFINITY);
  }

  // Leads take turns, so one fills several lanes only when the thread holds fewer leads than lanes.
  void test(Hand& hand) {
    const double start = steady_seconds();
    std::vector<LeadPtr> leads;
    for (; leads.size() < lanes_ && !hand.leads.empty(); hand.leads.pop_front())
      leads.push_back(std::move(hand.leads.front()));
    std::vector<mpz_class> numbers;
    std::vector<std::pair<StreamCursor*, u64>> owners;
    for (u64 turn = 0, misses = 0; numbers.size() < lanes_ && misses < leads.size(); ++turn) {
      StreamCursor& lead = *leads[turn % leads.size()];
      mpz_class number;
      const std::optional<u64> index = lead.take(number);
      misses = index ? 0 : misses + 1;
      if (!index) continue;
      numbers.push_back(std::move(number));
      owners.emplace_back(&lead, *index);
    }
    if (numbers.empty()) return;
    const std::vector<bool> passed = fermat_tests_vartime(numbers);
    for (u64 i = 0; i < numbers.size(); ++i) {
      const auto [lead, index] = owners[i];
      if (lead->settle(index, passed[i] && finder_.streams().takes_vartime(numbers[i])))
        hand.ended.push_back(&lead->state());
    }
    for (LeadPtr& lead : leads) {
      if (lead->has_more()) hand.leads.push_back(std::move(lead));
    }
    hand.counts.tests += numbers.size();
    hand.counts.empty_lanes += lanes_ - numbers.size();
    hand.counts.test_seconds += steady_seconds() - start;
    pulse(hand, finder_.costs().test * real(lanes_));
  }

  void pulse(Hand& hand, double worked_seconds) {
    hand.since_pulse += worked_seconds;
    if (hand.since_pulse < kPulseSeconds * real(threads_)) return;
    hand.since_pulse = 0;
    const Lock lock(pulse_mutex_, std::try_to_lock);
    if (lock) pulse_();
  }

  const PrimeFinder& finder_;
  const SieveLimits limits_;
  const u64 threads_, lanes_;
  const std::function<void()>& pulse_;
  std::atomic<bool> done_{false};
  LoopQueue loops_;
  std::mutex pulse_mutex_;

  alignas(64) std::mutex mutex_;  // Guards the rest.
  Batch own_;
  std::optional<Batch> next_;
  std::deque<LeadPtr> queue_;     // Those that no thread has taken.
  std::deque<LeadPtr> joinable_;  // The last that were taken.
  u64 testing_ = 0, rounds_ = 0;
  u64 full_round_ = UINT64_MAX, handful_ = 0;  // In streams, by the last round.
  SearchCounts counts_;
  std::exception_ptr failure_;
};

Search::Search(const PrimeFinder& finder, std::vector<u64> ids, const std::vector<u64>& packed_states)
    : finder_(finder),
      ids_(std::move(ids)),
      states_(packed_states.begin(), packed_states.end()),
      found_(count_found(packed_states)) {
  CHECK(states_.size() == ids_.size());
}

SearchCounts Search::run(const std::function<void()>& pulse, Search* next) {
  return Team(*this, next, pulse).run();
}

std::vector<u64> Search::packed_states() const { return {states_.begin(), states_.end()}; }

void Search::note_bounds(const SievePlan& plan) {
  const std::lock_guard lock(bounds_mutex_);
  if (bounds_log2_.empty() || plan.bounds_log2().back() > bounds_log2_.back())
    bounds_log2_ = plan.bounds_log2();
}

std::vector<u64> Search::bounds_log2() const {
  const std::lock_guard lock(bounds_mutex_);
  return bounds_log2_;
}

u64 count_found(const std::vector<u64>& packed_states) {
  return std::ranges::count_if(packed_states, [](u64 state) { return StreamState::unpack(state).found; });
}

}  // namespace pqrsa
