// One round of sieving: a window of candidates from each of many streams goes through trial division, and
// then what is left of them all goes down one remainder tree for each bound, or as few as memory allows.
#pragma once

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

}  // namespace pqrsa
