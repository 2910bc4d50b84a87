#include "math/arith/power_ways.h"

#include <cmath>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "math/arith/power.h"
#include "math/arith/word_powers.h"
#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

// A power's time is that of its set-up, and of as many steps as its modulus has bits. The ways take turns, so
// that noise meets them alike, and each keeps its least times.
PowerWay time_ways(u64 bits) {
  constexpr int kTurns = 5;
  const std::vector<PowerWay> ways = power_ways(bits);
  if (ways.size() == 1) return ways[0];
  const u64 steps = std::min<u64>(bits, 256);
  const std::vector<Power> shortest = sample_powers(kMostWordLanes, bits, 1),
                           longer = sample_powers(kMostWordLanes, bits, steps);
  std::vector<double> set_up(ways.size(), INFINITY), whole = set_up, each = set_up;
  for (int turn = 0; turn < kTurns; ++turn) {
    for (u64 i = 0; i < ways.size(); ++i) {
      const u64 lanes = lanes_of(ways[i]);
      const auto time = [&](double& least, std::span<const Power> powers) {
        least = std::min(least, seconds_of([&] { powers_vartime(2, powers.first(lanes), ways[i]); }));
      };
      time(set_up[i], shortest);
      time(whole[i], longer);
      each[i] = std::lerp(set_up[i], whole[i], real(bits) / real(steps)) / real(lanes);
    }
  }
  return ways[std::ranges::min_element(each) - each.begin()];
}

}  // namespace

std::string_view name_of(PowerWay way) {
  constexpr std::array kNames{"GMP", "integer lanes", "fewest operations", "fewest multiplies"};
  return kNames.at(static_cast<u64>(way));
}

PowerForm form_of(PowerWay way) {
  return way == PowerWay::kFewestOperations ? PowerForm::kFewestOperations : PowerForm::kFewestMultiplies;
}

u64 lanes_of(PowerWay way) {
  return way == PowerWay::kGmp
             ? 1
             : (way == PowerWay::kWords ? active_kernel().words->lanes : active_kernel().code->lanes);
}

std::vector<PowerWay> power_ways(u64 modulus_bits) {
  std::vector<PowerWay> ways;
  if (WordPowers::take(modulus_bits)) ways.push_back(PowerWay::kWords);
  if (active_kernel().code->power != nullptr)
    ways.insert(ways.end(), {PowerWay::kFewestOperations, PowerWay::kFewestMultiplies});
  ways.push_back(PowerWay::kGmp);
  return ways;
}

PowerWay fastest_power_way(u64 modulus_bits) {
  if (modulus_bits > kPowerMostBits) return PowerWay::kGmp;
  using Key = std::pair<std::string_view, u64>;
  const Key key{active_kernel().name, round_up(modulus_bits, kLimbBits)};
  thread_local std::pair<Key, PowerWay> last;
  if (last.first != key) {
    // Never destroyed, since an abandoned task may outlive any destructor.
    static auto* const timed = new std::map<Key, PowerWay>;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (!timed->contains(key)) timed->emplace(key, time_ways(key.second));
    last = {key, timed->at(key)};
  }
  return last.second;
}

}  // namespace pqrsa
