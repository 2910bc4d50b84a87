#include "math/arith/power.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "math/arith/lane_numbers.h"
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

void power_on_gmp(mpz_class& out, u64 base, const Power& power) {
  mpz_powm(out.get_mpz_t(), mpz_class(base).get_mpz_t(), power.exponent.get_mpz_t(),
           power.modulus.get_mpz_t());
}

// Gathers powers until the lanes are full, then runs them together.
class LaneGroup {
 public:
  explicit LaneGroup(u64 base) : code_(*active_kernel().code), base_(base) {}

  // `out` is set by the time flush returns.
  void add(mpz_class& out, const Power& power, PowerForm form) {
    const LaneShape* shape = &LaneShape::of(bit_length(limbs_of(power.modulus)));
    if (shape_ != shape || form_ != form) flush();
    shape_ = shape;
    form_ = form;
    lanes_.push_back({&out, &power, {}});
    if (lanes_.size() == code_.lanes) flush();
  }

  void flush() {
    if (lanes_.empty()) return;
    const mpz_class& radix = shape_->radix;
    if (!invert_all()) {
      std::erase_if(lanes_, [&](const Lane& lane) {
        const bool shares_factor = gcd(lane.power->modulus, radix) != 1;
        if (shares_factor) power_on_gmp(*lane.out, base_, *lane.power);
        return shares_factor;
      });
      return flush();
    }
    LanePowers powers(*shape_);
    u64 exponent_bits = 0;
    for (u64 k = 0; k < lanes_.size(); ++k) {
      const Power& power = *lanes_[k].power;
      powers.set(k, limbs_of(power.modulus), limbs_of(lanes_[k].inverse), limbs_of(radix % power.modulus),
                 limbs_of(power.exponent));
      exponent_bits = std::max(exponent_bits, bit_length(limbs_of(power.exponent)));
    }
    code_.power(powers.job(exponent_bits, base_, form_));
    for (u64 k = 0; k < lanes_.size(); ++k) {
      const mpz_class &n = lanes_[k].power->modulus, x = to_mpz(powers.result(k, limbs_of(n)));
      // Montgomery's reduction. The quotient by R is far below R, so a shift gives it.
      *lanes_[k].out = ((x + times(x, lanes_[k].inverse) * n) >> top_bit()) % n;
    }
    lanes_.clear();
  }

 private:
  struct Lane {
    mpz_class* out;
    const Power* power;
    mpz_class inverse;  // -1/N mod R.
  };

  u64 top_bit() const { return u64{kPowerDigitBits} * shape_->digits; }

  // Modulo R, where 2^top_bit is -2.
  mpz_class times(const mpz_class& a, const mpz_class& b) const {
    mpz_class product = a * b;
    product -= (product >> top_bit()) * 2 + (product >> top_bit() << top_bit());
    mpz_mod(product.get_mpz_t(), product.get_mpz_t(), shape_->radix.get_mpz_t());
    return product;
  }

  // One inversion serves all the lanes. False if a modulus shares a factor with R.
  bool invert_all() {
    mpz_class all = 1;
    for (Lane& lane : lanes_) {
      lane.inverse = all;
      all = times(all, lane.power->modulus);
    }
    if (mpz_invert(all.get_mpz_t(), all.get_mpz_t(), shape_->radix.get_mpz_t()) == 0) return false;
    all = shape_->radix - all;
    for (u64 k = lanes_.size(); k-- > 0;) {
      lanes_[k].inverse = times(all, lanes_[k].inverse);
      all = times(all, lanes_[k].power->modulus);
    }
    return true;
  }

  const LaneFunctions& code_;
  u64 base_;
  const LaneShape* shape_ = nullptr;
  PowerForm form_{};
  std::vector<Lane> lanes_;
};

u64 bits_of(const mpz_class& x) { return bit_length(limbs_of(x)); }

void powers_on_words(std::vector<mpz_class>& results, u64 base, std::span<const Power> powers,
                     std::span<const u64> chosen) {
  u64 modulus_bits = 0, exponent_bits = 0;
  for (const u64 i : chosen) {
    modulus_bits = std::max(modulus_bits, bits_of(powers[i].modulus));
    exponent_bits = std::max(exponent_bits, bits_of(powers[i].exponent));
  }
  WordPowers lanes(modulus_bits, exponent_bits);
  for (u64 k = 0; k < chosen.size(); ++k)
    lanes.set(k, limbs_of(powers[chosen[k]].modulus), limbs_of(powers[chosen[k]].exponent));
  lanes.raise(base);
  for (u64 k = 0; k < chosen.size(); ++k) {
    const ConstLimbs modulus = limbs_of(powers[chosen[k]].modulus);
    mpz_ptr out = results[chosen[k]].get_mpz_t();
    lanes.result({mpz_limbs_write(out, mp_size(modulus.size())), modulus.size()}, k, modulus);
    mpz_limbs_finish(out, mp_size(modulus.size()));
  }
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

std::vector<mpz_class> powers_vartime(u64 base, std::span<const Power> powers, std::optional<PowerWay> way) {
  std::vector<mpz_class> results(powers.size());
  LaneGroup group(base);
  std::vector<u64> on_words;
  for (u64 i = 0; i < powers.size(); ++i) {
    const u64 bits = bits_of(powers[i].modulus);
    const bool fits = std::max(bits, bits_of(powers[i].exponent)) <= kPowerMostBits;
    const PowerWay own = !fits ? PowerWay::kGmp : (way ? *way : fastest_power_way(bits));
    if (own == PowerWay::kWords && WordPowers::take(bits)) {
      on_words.push_back(i);
    } else if (own == PowerWay::kGmp || own == PowerWay::kWords) {
      power_on_gmp(results[i], base, powers[i]);
    } else {
      group.add(results[i], powers[i], form_of(own));
    }
  }
  group.flush();
  for (u64 first = 0; first < on_words.size(); first += lanes_of(PowerWay::kWords))
    powers_on_words(results, base, powers, clipped(on_words, first, lanes_of(PowerWay::kWords)));
  return results;
}

std::vector<Power> sample_powers(u64 count, u64 modulus_bits, u64 exponent_bits) {
  gmp_randclass random(gmp_randinit_lc_2exp_size, 128);
  const auto of_length = [&](u64 bits) {
    return mpz_class(random.get_z_bits(bits) | mpz_class(1) << (bits - 1));
  };
  std::vector<Power> powers;
  while (powers.size() < count) {
    const mpz_class modulus = of_length(modulus_bits) | 1;
    if (modulus_bits > kPowerMostBits || gcd(modulus, LaneShape::of(modulus_bits).radix) == 1)
      powers.push_back({of_length(exponent_bits), modulus});
  }
  return powers;
}

}  // namespace pqrsa
