// How deep to sieve. The choice rests on costs measured on this node, and never changes the primes.
#pragma once

#include <vector>

#include "math/primes/sieve.h"
#include "math/primes/stream.h"

namespace pqrsa {

constexpr double kMostWindow = 1 << 18;

// Seconds on one thread, for one prime size and the active kernel.
struct SieveCosts {
  double test = 0;                    // One Fermat test, with every lane full.
  double gcd = 0;                     // One gcd of a prime's size.
  double trial_per_prime = 0;         // Trial division of one candidate by one small prime.
  std::vector<double> limb_products;  // [k]: a product of two 2^k-limb numbers, for each limb of one.

  static SieveCosts measure(const Streams& streams, const TrialDivision& trial);

  // For each limb of one operand, at any size.
  double product_per_limb(double limbs) const;
};

// Of one rank.
struct SieveLimits {
  u64 threads = 1;
  u64 memory_bytes = 0;       // Half is for building and holding primorials, and half for the rounds.
  double round_seconds = 0;   // On the clock. A round's work is lost if the rank is killed.
  double horizon_primes = 0;  // How many primes will repay the building of a primorial.

  // Part of a round's sieving is one thread's alone. So that the others have tests to do meanwhile, a round
  // begins while this share of the last one's streams still wait, and a large node may have several under
  // way.
  double early_share() const { return real(threads - 1) / 100; }
  u64 most_rounds() const { return 1 + threads / 32; }
  u64 round_bytes() const { return memory_bytes / 2 / most_rounds(); }
};

// A round takes `window` candidates from each of `streams` streams through trial division and then each
// batch bound in turn, and tests what is left.
struct SievePlan {
  u64 streams = 1;
  u64 window = 1;
  u64 trial_log2 = 0;
  std::vector<u64> batch_log2;   // Rising.
  double seconds_per_prime = 0;  // Of one thread.
  u64 most_candidates = 0;       // That the limits allow a round.

  std::vector<u64> bounds_log2() const;
};

// The cheapest round for a rank that has up to `open_streams` streams to search.
SievePlan plan_sieve(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits,
                     u64 open_streams);

// The mean over a whole batch, whose rounds become smaller as it runs out of streams.
double batch_seconds_per_prime(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits,
                               u64 batch_streams);

// How many candidates go into one remainder tree, at most.
u64 sieve_tree_leaves(u64 width_limbs, u64 bound_log2, u64 memory_bytes);

}  // namespace pqrsa
