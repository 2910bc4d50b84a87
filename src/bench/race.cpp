#include "bench/race.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "math/arith/power.h"
#include "math/arith/roots.h"

namespace pqrsa {

Races::Races(const std::string& title, int turn_count)
    : result{Json::array(),
             {.title = fmt::format("{}, {}, with {}", title,
                                   turn_count == 1 ? "once" : fmt::format("median of {} turns", turn_count),
                                   active_kernel().name),
              .columns = {{"Work", false}, {"Peer", false}, {"Ours (ms)"}, {"Speed-up"}, {"Spread"}}}},
      turns(turn_count) {}

void Races::add(const std::string& work, const std::string& peer, double seconds, const Work& ours,
                const Work& theirs, double count) {
  Samples own, ratios;
  for (int turn = 0; turn < turns; ++turn) {
    const double other = mean_seconds(seconds, theirs);
    own.values.push_back(mean_seconds(seconds, ours) / count);
    ratios.values.push_back(other / own.values.back());
  }
  result.json.push_back(
      {{"work", work}, {"peer", peer}, {"seconds", own.to_json()}, {"speed_up", ratios.to_json()}});
  result.table.rows.push_back({work, peer, fmt::format("{:.3f}", 1000 * own.median()),
                               fmt::format("{:.2f}", ratios.median()), turns > 1 ? ratios.spread() : ""});
}

void Races::add_unmeasured(const std::string& work, const std::string& peer) {
  result.table.rows.push_back({work, peer, "not measured"});
}

void require_equal(ConstLimbs ours, ConstLimbs theirs) {
  if (compare(ours, theirs) != 0) throw WrongResult("a result differs from the peer's");
}

LaneWork::LaneWork(u64 prime_bits, PowerWay power_way)
    : way(power_way),
      bits(prime_bits),
      lanes(lanes_of(way)),
      width(bits / kLimbBits),
      primes(lanes * width),
      values(primes.size()) {
  StreamReader(Streams{Secret{}, bits}).read_next_prime_vartime(primes.slice(0, width), 0, 0);
  prime = to_mpz(primes.slice(0, width));
  value = prime / 7;
  for (u64 lane = 0; lane < lanes; ++lane) {
    assign(primes.slice(lane * width, width), limbs_of(prime));
    assign(values.slice(lane * width, width), limbs_of(value));
  }
}

void LaneWork::test() {
  power = powers_vartime(2, std::vector<Power>(lanes, {prime - 1, prime}), way).back();
}

void LaneWork::take_roots() { roots = inverse_roots(values, primes, bits, 3, way); }

}  // namespace pqrsa
