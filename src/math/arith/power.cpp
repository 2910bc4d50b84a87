#include "math/arith/power.h"

#include <algorithm>
#include <array>

#include "math/arith/lane_numbers.h"
#include "math/arith/word_powers.h"

namespace pqrsa {
namespace {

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
