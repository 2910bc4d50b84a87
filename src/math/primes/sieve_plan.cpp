#include "math/primes/sieve_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/clock.h"
#include "math/arith/multiply.h"
#include "math/arith/power.h"
#include "math/arith/tree.h"
#include "math/kernels/kernel.h"
#include "math/primes/primality.h"

namespace pqrsa {
namespace {

constexpr u64 kLeastTrialLog2 = 8;
constexpr u64 kMostMeasuredLog2 = 14;
constexpr u64 kBoundStep = 2;

// In units of one product of two halves: a node's own product and the two middle products below it.
constexpr double kProductsPerNode = 3;
// In units of one product of two roots: the reciprocal and the quotient, and each further root's worth of
// primorial.
constexpr double kProductsAtRoot = 3;
constexpr double kProductsPerReduction = 1.5;

double primes_below(u64 bound_log2) {
  return real(u64{1} << bound_log2) / (real(bound_log2) * std::numbers::ln2 - 1);
}

class RoundModel {
 public:
  RoundModel(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits)
      : width_(streams.prime_limbs()),
        density_(streams),
        mean_(density_.candidates_per_prime()),
        costs_(costs),
        limits_(limits) {}

  // The cheapest bounds for rounds of this shape, by dynamic programming over the last bound.
  SievePlan best_bounds(u64 open_streams, u64 window) const {
    SievePlan best;
    best.seconds_per_prime = INFINITY;
    // A stream's last window is sieved to its end, past the prime.
    const double sieved = real(window) / (1 - std::exp(-real(window) / mean_));
    const double round = real(open_streams * window);
    std::vector<SievePlan> reaching;  // The cheapest way to each bound, before the tests.
    double trial_seconds = 0;
    for (u64 bound = kLeastTrialLog2; bound <= kMostSieveLog2 && fits(bound); bound += kBoundStep) {
      const double new_primes =
          primes_below(bound) - (reaching.empty() ? 0 : primes_below(bound - kBoundStep));
      trial_seconds += sieved * surviving(bound - kBoundStep) * new_primes * costs_.trial_per_prime;
      SievePlan plan{open_streams, window, bound, {}, bound <= kMostTrialLog2 ? trial_seconds : INFINITY};
      for (const SievePlan& before : reaching) {
        const double share = surviving(before.bounds_log2().back());
        const double seconds = before.seconds_per_prime + building_seconds(bound) / limits_.horizon_primes +
                               sieved * share * batch_seconds(round * share, bound);
        if (bound <= kMostTrialLog2 || seconds >= plan.seconds_per_prime) continue;
        plan = before;
        plan.batch_log2.push_back(bound);
        plan.seconds_per_prime = seconds;
      }
      reaching.push_back(plan);
      const double sieve_seconds = plan.seconds_per_prime * round / sieved;
      plan.seconds_per_prime += mean_ * surviving(bound) * costs_.test;
      const bool in_time = plan.batch_log2.empty() || std::max(sieve_seconds, building_seconds(bound)) <=
                                                          limits_.round_seconds * real(limits_.threads);
      if (in_time && plan.seconds_per_prime < best.seconds_per_prime) best = plan;
      if (!in_time) break;
    }
    return best;
  }

 private:
  double surviving(u64 bound) const { return density_.surviving(bound); }

  bool fits(u64 bound) const {
    return bound <= kMostTrialLog2 || 2 * product_of_bytes(primorial_limbs(bound)) <= limits_.memory_bytes;
  }

  // For each of `count` candidates in a round.
  double batch_seconds(double count, u64 bound) const {
    const double trees = std::ceil(count / real(sieve_tree_leaves(width_, bound, limits_.round_bytes())));
    const double root = std::max(1.0, count / trees) * real(width_);
    const double reductions = real(primorial_limbs(bound)) / root;
    const double at_root =
        (kProductsAtRoot + kProductsPerReduction * reductions) * costs_.product_per_limb(root);
    return costs_.gcd + real(width_) * (at_root + kProductsPerNode * tree_per_limb(width_, root));
  }

  double building_seconds(u64 bound) const {
    const double limbs = real(primorial_limbs(bound));
    return primorial_is_built(bound) ? 0 : limbs * tree_per_limb(1, limbs);
  }

  double tree_per_limb(u64 leaf_limbs, double root_limbs) const {
    double seconds = 0;
    for (u64 limbs = leaf_limbs; real(limbs) < root_limbs; limbs *= 2) {
      seconds += costs_.product_per_limb(real(limbs)) / 2;
    }
    return seconds;
  }

  u64 width_;
  StreamDensity density_;
  double mean_;
  const SieveCosts& costs_;
  const SieveLimits& limits_;
};

}  // namespace

SieveCosts SieveCosts::measure(const Streams& streams, const TrialDivision& trial) {
  SieveCosts costs;
  StreamReader reader(streams);
  std::vector<mpz_class> numbers;
  const u64 width = streams.prime_limbs(), count = std::max(kMostLanes, power_lanes(streams.prime_bits));
  Natural survivors(count * width);
  for (u64 position = 0; numbers.size() < count; ++position) {
    const Limbs number = survivors.slice(numbers.size() * width, width);
    std::array<u8, 1> survives{reader.read(number, 0, position)};
    trial.sift_vartime(survives, number, kMostTrialLog2);
    if (survives[0] != 0) numbers.push_back(to_mpz(number));
  }
  numbers.resize(power_lanes(streams.prime_bits));
  costs.test = least_seconds_of(2, [&] { fermat_tests_vartime(numbers); }) / real(numbers.size());
  std::vector<u8> survives(count, 1);
  costs.trial_per_prime =
      least_seconds_of(3, [&] { trial.sift_vartime(survives, survivors, kMostTrialLog2); }) /
      primes_below(kMostTrialLog2) / real(count);
  Natural rests(survivors.size());
  Keystream(Secret{}).read_limbs(rests, 0, 0);
  costs.gcd = least_seconds_of(2, [&] { find_coprime_vartime(survives, survivors, rests); }) / real(count);

  Natural operands(u64{2} << kMostMeasuredLog2), product(operands.size());
  Keystream(Secret{}).read(writable_bytes_of(operands), 0, 0);
  for (u64 limbs = 1; 2 * limbs <= operands.size(); limbs *= 2) {
    const u64 repeats = ceil_div(256, limbs);
    const double seconds = least_seconds_of(3, [&] {
      for (u64 i = 0; i < repeats; ++i) {
        multiply(product.slice(0, 2 * limbs), operands.slice(0, limbs), operands.slice(limbs, limbs));
      }
    });
    costs.limb_products.push_back(seconds / real(repeats * limbs));
  }
  return costs;
}

double SieveCosts::product_per_limb(double limbs) const {
  // Past the measured sizes the cost grows with the logarithm, and again as the data leaves the caches.
  constexpr double kGrowthPerDoubling = 0.2;
  const double log2 = std::log2(std::max(1.0, limbs));
  const double last = real(limb_products.size() - 1);
  if (log2 >= last) return limb_products.back() * (1 + kGrowthPerDoubling * (log2 - last));
  const auto below = static_cast<u64>(log2);
  return std::lerp(limb_products[below], limb_products[below + 1], log2 - real(below));
}

std::vector<u64> SievePlan::bounds_log2() const {
  std::vector<u64> bounds{trial_log2};
  bounds.insert(bounds.end(), batch_log2.begin(), batch_log2.end());
  return bounds;
}

SievePlan plan_sieve(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits,
                     u64 open_streams) {
  const StreamDensity density(streams);
  const double mean = density.candidates_per_prime();
  // What trial division leaves is held with its position, while the last round's survivors wait. A quarter of
  // the memory goes to that.
  const double bytes_each =
      2 * real((streams.prime_limbs() + 1) * kLimbBytes) * density.surviving(kLeastTrialLog2) + 16;
  const double most_held = std::max(1024.0, real(limits.round_bytes()) / 4 / bytes_each);
  // Its tests must fit the time limit as well.
  const double most_tested =
      limits.round_seconds * real(limits.threads) / (costs.test * density.surviving(kMostSieveLog2));
  const auto round = static_cast<u64>(std::min(most_held, most_tested));
  const double all_lanes = real(limits.threads * power_lanes(streams.prime_bits));
  const RoundModel model(streams, costs, limits);
  SievePlan best;
  best.seconds_per_prime = INFINITY;
  for (const double share : {1.0 / 16, 1.0 / 8, 1.0 / 4, 1.0 / 2, 1.0, 2.0}) {
    const auto window = static_cast<u64>(std::ceil(std::min(share * mean, kMostWindow)));
    const u64 count = std::clamp<u64>(round / window, 1, open_streams);
    SievePlan plan = model.best_bounds(count, window);
    // With too few streams to fill the lanes meanwhile, they stand half empty for a test as each round ends.
    const double rounds_per_prime = 1 / (real(count) * (1 - std::exp(-real(window) / mean)));
    if (real(open_streams) < 2 * all_lanes)
      plan.seconds_per_prime += rounds_per_prime * costs.test * (all_lanes - 1) / 2;
    if (plan.seconds_per_prime < best.seconds_per_prime) best = plan;
  }
  best.most_candidates = round;
  return best;
}

double batch_seconds_per_prime(const Streams& streams, const SieveCosts& costs, const SieveLimits& limits,
                               u64 batch_streams) {
  double seconds = 0;
  for (u64 open = batch_streams; open > 0; open /= 2) {
    const double pooled = 0.75 * real(open) * std::max(0.5, 1 - limits.early_share());
    seconds += real(open - open / 2) *
               plan_sieve(streams, costs, limits, static_cast<u64>(std::ceil(pooled))).seconds_per_prime;
  }
  return seconds / real(batch_streams);
}

u64 sieve_tree_leaves(u64 width_limbs, u64 bound_log2, u64 memory_bytes) {
  // A root larger than the primorial only adds levels.
  u64 leaves = std::bit_floor(std::max<u64>(2, primorial_limbs(bound_log2) / width_limbs));
  while (leaves > 2 && remainders_bytes(leaves, width_limbs) > memory_bytes / 4 * 3) leaves /= 2;
  return leaves;
}

}  // namespace pqrsa
