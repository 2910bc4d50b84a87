// How deep to sieve. The choice rests on costs measured on this node, and never changes the primes.
#pragma once

#include <vector>

#include "primes/sieve.h"
#include "primes/stream.h"

namespace pqrsa {

constexpr u64 kMostSieveLog2 = 32;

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

struct SieveLimits {
  u64 memory_bytes = 0;       // For one thread.
  u64 primorial_bytes = 0;    // For building and holding what all threads share.
  double round_seconds = 0;   // A round's work is lost if the rank is killed.
  double horizon_primes = 0;  // How many primes will repay the building of a primorial.
};

// A round takes `window` candidates from each of `streams` streams through trial division and then each
// batch bound in turn, and tests what is left.
struct SievePlan {
  u64 streams = 1;
  u64 window = 1;
  u64 trial_log2 = 0;
  std::vector<u64> batch_log2;  // Rising.
  double seconds_per_prime = 0;

  std::vector<u64> bounds_log2() const;
};

// The cheapest round for a thread that has up to `open_streams` streams to search.
SievePlan plan_sieve(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits,
                     u64 open_streams);

// How many candidates go into one remainder tree, at most.
u64 sieve_tree_leaves(u64 width_limbs, u64 bound_log2, u64 memory_bytes);

}  // namespace pqrsa
