// The attacks' models, beside measurements and a simulation.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "bench/bench.h"
#include "math/factoring/attack_costs.h"
#include "math/factoring/audit_plan.h"
#include "math/factoring/methods.h"

namespace pqrsa {
namespace {

// The model of ECM beside published and measured counts of curves.

// Table 1 of the README of GMP-ECM 7.0.5, without Brent and Suyama's extension.
struct Published {
  double digits, b1, b2, curves;
};
constexpr std::array<Published, 10> kPublished{{{20, 11e3, 1.9e6, 74},
                                                {25, 5e4, 1.3e7, 221},
                                                {30, 25e4, 1.3e8, 453},
                                                {35, 1e6, 1.0e9, 984},
                                                {40, 3e6, 5.7e9, 2541},
                                                {45, 11e6, 3.5e10, 4949},
                                                {50, 43e6, 2.4e11, 8266},
                                                {55, 11e7, 7.8e11, 20158},
                                                {60, 26e7, 3.2e12, 47173},
                                                {65, 85e7, 1.6e13, 77666}}};

// A simulation of GEECM: Grover's search over curves as a state vector, with the real EECM as its oracle.

// Grover's search, on the amplitudes of every choice. They stay real.
class GroverRegister {
 public:
  explicit GroverRegister(std::vector<bool> marked)
      : marked_(std::move(marked)), amplitudes_(marked_.size(), 1 / std::sqrt(real(marked_.size()))) {}

  // One call of the oracle, and the reflection about the mean.
  void iterate() {
    double sum = 0;
    for (u64 i = 0; i < marked_.size(); ++i) sum += amplitudes_[i] *= marked_[i] ? -1 : 1;
    for (double& amplitude : amplitudes_) amplitude = 2 * sum / real(marked_.size()) - amplitude;
  }

  double chance() const {
    double sum = 0;
    for (u64 i = 0; i < marked_.size(); ++i) sum += marked_[i] ? amplitudes_[i] * amplitudes_[i] : 0;
    return sum;
  }

  u64 measure(std::mt19937_64& random) const {
    double left = std::generate_canonical<double, 53>(random);
    u64 i = 0;
    while (i + 1 < amplitudes_.size() && (left -= amplitudes_[i] * amplitudes_[i]) > 0) ++i;
    return i;
  }

 private:
  std::vector<bool> marked_;
  std::vector<double> amplitudes_;
};

// Boyer, Brassard, Hoyer and Tapp's search, which does not know how many choices are marked. Each measured
// curve is run again, and that counts as a call.
u64 calls_to_find(const GroverRegister& start, const std::function<bool(u64)>& oracle,
                  std::mt19937_64& random) {
  u64 calls = 0;
  for (int round = 1;; ++round) {
    GroverRegister state = start;
    for (u64 left = random() % static_cast<u64>(std::ceil(std::pow(1.2, round))); left > 0; --left, ++calls)
      state.iterate();
    ++calls;
    if (oracle(state.measure(random))) return calls;
  }
}

}  // namespace

mpz_class random_prime(gmp_randclass& random, u64 bits) {
  mpz_class p;
  while (p % 3 != 2 || !is_known_prime(p)) p = (mpz_class(1) << bits) - random.get_z_bits(bits - 3);
  return p;
}

BenchResult bench_curves(const BenchOptions& options) {
  BenchResult result{
      Json::array(),
      {.title = "Curves for one prime: the model beside GMP-ECM's table, and beside the audit's curves",
       .columns = {{"Prime", false}, {"B1"}, {"B2"}, {"Model"}, {"Count"}, {"Ratio"}, {"Source", false}}}};
  const auto add = [&](const std::string& size, double prime_log2, double b1, double b2, double curves,
                       const std::string& source) {
    const double model = std::exp2(-curve_chance_log2(prime_log2, std::log2(b1), std::log2(b2)));
    result.json.push_back(
        {{"prime_log2", prime_log2}, {"model", model}, {"curves", curves}, {"source", source}});
    result.table.rows.push_back({size, fmt::format("{:.2g}", b1), fmt::format("{:.2g}", b2),
                                 fmt::format("{:.1f}", model), fmt::format("{:.1f}", curves),
                                 fmt::format("{:.2f}", model / curves), source});
  };
  for (const Published& row : kPublished)
    add(fmt::format("{} digits", row.digits), (row.digits - 0.5) * std::log2(10), row.b1, row.b2, row.curves,
        "published");
  gmp_randclass random(gmp_randinit_default);
  const u64 primes = 1 + static_cast<u64>(20 * options.seconds);
  for (const u64 bits : {24, 32, 40, 48, 56, 64}) {
    const AuditPlan plan = AuditPlan::for_factors(bits, 1);
    u64 curves = 0;
    for (u64 i = 0; i < primes; ++i) {
      const Ring ring(random_prime(random, bits));
      for (u64 index = 0; ++curves, try_curve(ring, index, {plan.b1, plan.b2}) == 1;) ++index;
    }
    add(fmt::format("{} bits", bits), real(bits), real(plan.b1), real(plan.b2), real(curves) / real(primes),
        fmt::format("mean for {} primes", primes));
  }
  return result;
}

BenchResult bench_geecm(const BenchOptions& options) {
  constexpr u64 kB1 = 64, kSearches = 100, kLeastMarked = 3;
  const int qubits = std::clamp(static_cast<int>(std::log2(options.seconds)) + 12, 8, 20);
  BenchResult result{
      Json::array(),
      {.title = fmt::format("A simulation of GEECM on {} qubits: calls of EECM with B1 = {}", qubits, kB1),
       .columns = {{"Prime bits"},
                   {"Good curves"},
                   {"Classical"},
                   {"Its root"},
                   {"Grover"},
                   {"Chance"},
                   {"Grover, blind"}}}};
  gmp_randclass random(gmp_randinit_default);
  std::mt19937_64 measurements(qubits);
  for (u64 bits = 20;; bits += 2) {
    const mpz_class p = random_prime(random, bits);
    const Ring ring(p * random_prime(random, 128 - bits));
    const auto oracle = [&](u64 curve) { return try_curve(ring, curve, {kB1, kB1}) == p; };
    std::vector<bool> marked(u64{1} << qubits);
    for (u64 curve = 0; curve < marked.size(); ++curve) marked[curve] = oracle(curve);
    const u64 good = std::ranges::count(marked, true);
    if (good < kLeastMarked) return result;

    const GroverRegister start(marked);
    u64 to_peak = 0, blind = 0;
    double peak = start.chance();
    for (GroverRegister state = start; state.iterate(), state.chance() > peak; ++to_peak)
      peak = state.chance();
    for (u64 search = 0; search < kSearches; ++search) blind += calls_to_find(start, oracle, measurements);
    const double classical = real(marked.size()) / real(good), blind_mean = real(blind) / kSearches;
    result.json.push_back({{"simulation", true},
                           {"prime_bits", bits},
                           {"good_curves", good},
                           {"classical_calls", classical},
                           {"grover_calls", to_peak},
                           {"chance", peak},
                           {"blind_calls", blind_mean}});
    result.table.rows.push_back({std::to_string(bits), std::to_string(good), fmt::format("{:.1f}", classical),
                                 fmt::format("{:.1f}", std::sqrt(classical)), std::to_string(to_peak),
                                 fmt::format("{:.3f}", peak), fmt::format("{:.1f}", blind_mean)});
  }
}

}  // namespace pqrsa
