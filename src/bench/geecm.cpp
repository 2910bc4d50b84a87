// A simulation of GEECM: Grover's search over curves as a state vector, with the real EECM as its oracle.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "bench/bench.h"
#include "math/factoring/methods.h"

namespace pqrsa {
namespace {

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
