// One round of sieving: a window of candidates from each of many streams goes through trial division, and
// then what is left of them all goes down one remainder tree for each bound, or as few as memory allows.
#pragma once

#include <atomic>
#include <mutex>

#include "math/primes/finder.h"

namespace pqrsa {

struct SieveWindow {
  u64 stream = 0, first = 0, count = 0;

  // The survivors, in order. The numbers lie side by side. They are secret.
  std::vector<u64> positions, numbers;
};

// Seconds on the clock, which add up only on one thread.
struct SieveSeconds {
  double trial = 0, trees = 0, gcds = 0;

  void add(const SieveSeconds& more) { *this = {trial + more.trial, trees + more.trees, gcds + more.gcds}; }
};

// Fills in each window's survivors, on the caller's threads.
SieveSeconds sieve_round(std::span<SieveWindow> windows, const PrimeFinder& finder, const SievePlan& plan);

// How far a stream has been searched, and the survivors of its window while they are tested.

// Every candidate before `position` is composite, and if `found`, the one at `position` passed the Fermat
// test. Packed, a larger value is further on.
struct StreamState {
  u64 position = 0;
  bool found = false;

  u64 pack() const { return 2 * position + (found ? 1 : 0); }
  static StreamState unpack(u64 packed) { return {packed / 2, packed % 2 != 0}; }
  Hint hint() const { return static_cast<Hint>(std::min(position, kFarHint)); }
};

// The candidates go out in order, to any threads, and their verdicts may come back in any order. The stream's
// state moves only over candidates that are known to be composite, so its prime is always its first.
class StreamCursor {
 public:
  StreamCursor(SieveWindow window, std::atomic<u64>& state);

  const std::atomic<u64>& state() const { return state_; }
  bool has_more() const { return has_more_; }

  // The next candidate and its index. There is none once a candidate has passed.
  std::optional<u64> take(mpz_class& number);

  // True for just one call: that which shows the stream's prime, or that the window has none.
  bool settle(u64 index, bool is_prime);

 private:
  enum class Verdict : u8 { kUnknown, kComposite, kPrime };

  void write_state();

  std::mutex mutex_;
  SieveWindow window_;
  std::atomic<u64>& state_;
  std::vector<Verdict> verdicts_;
  u64 taken_ = 0, settled_ = 0;
  bool ended_ = false;
  std::atomic<bool> has_more_;
};

}  // namespace pqrsa
