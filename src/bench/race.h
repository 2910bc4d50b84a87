// A table of races: two ways to the same result, timed in turn.
#pragma once

#include <functional>

#include "bench/bench.h"
#include "math/arith/natural.h"
#include "math/arith/power_ways.h"

namespace pqrsa {

struct Races {
  BenchResult result;
  int turns;

  Races(const std::string& title, int turn_count);

  // `ours` makes `count` results to the peer's one.
  void add(const std::string& work, const std::string& peer, double seconds, const Work& ours,
           const Work& theirs, double count = 1);
  void add_unmeasured(const std::string& work, const std::string& peer);
};

void require_equal(ConstLimbs ours, ConstLimbs theirs);

// A Fermat test and a root for each lane of the active kernel, all modulo one prime.
struct LaneWork {
  PowerWay way;
  u64 bits, lanes, width;
  mpz_class prime, value, power;
  Natural primes, values, roots;

  LaneWork(u64 prime_bits, PowerWay power_way);
  explicit LaneWork(u64 prime_bits) : LaneWork(prime_bits, fastest_power_way(prime_bits)) {}

  void test();
  void take_roots();
};

}  // namespace pqrsa
