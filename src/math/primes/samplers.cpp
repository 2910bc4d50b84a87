#include "math/primes/samplers.h"

#include <map>
#include <mutex>
#include <numeric>
#include <vector>

#include "base/error.h"

// FLINT defines macros that break other headers.
#include <flint/ulong_extras.h>

namespace pqrsa {
namespace {

using Draw = std::function<mpz_class(Draws&)>;

mpz_class modulo(const mpz_class& x, const mpz_class& m) {
  mpz_class rest;
  mpz_mod(rest.get_mpz_t(), x.get_mpz_t(), m.get_mpz_t());
  return rest;
}

// Algorithm 3, on groups of primes that fill a word. x is each group's number times M over that group.
Draw by_crt(const std::vector<u64>& primes, const mpz_class& m, bool for_safe) {
  std::vector<u64> groups{1}, weights;
  for (const u64 q : primes) {
    if (groups.back() > UINT64_MAX / q) groups.push_back(1);
    groups.back() *= q;
  }
  weights.reserve(groups.size());
  for (const u64 group : groups) weights.push_back(mpz_class(m / group % group).get_ui());
  return [=](Draws& draws) {
    mpz_class x = 0, so_far = 1;
    for (u64 i = 0; i < groups.size(); ++i) {
      const auto suits = [&](u64 unit) {
        return n_gcd(groups[i], unit) == 1 &&
               (!for_safe ||
                n_gcd(groups[i], static_cast<u64>(u128{unit} * weights[i] % groups[i]) - 1) == 1);
      };
      u64 unit = draws.below(groups[i]);
      while (!suits(unit)) unit = draws.below(groups[i]);
      x *= groups[i];
      mpz_addmul_ui(x.get_mpz_t(), so_far.get_mpz_t(), unit);
      so_far *= groups[i];
    }
    return mpz_class(x % m);
  };
}

// Algorithm 4. 1 - x^lambda is 1 modulo the primes that divide x and 0 modulo the rest, so only those are
// drawn again.
Draw by_carmichael(const std::vector<u64>& primes, const mpz_class& m) {
  mpz_class lambda = 1;
  for (const u64 q : primes) lambda = lcm(lambda, q - 1);
  return [=](Draws& draws) {
    mpz_class x = draws.below(m), power;
    while (true) {
      mpz_powm(power.get_mpz_t(), x.get_mpz_t(), lambda.get_mpz_t(), m.get_mpz_t());
      if (power == 1) return x;
      x = modulo(x + draws.below(m) * (1 - power), m);
    }
  };
}

// Algorithm 6. -u is a square modulo no prime of M, so r^2 + u is always a unit.
Draw by_squares(const std::vector<u64>& primes, const mpz_class& m) {
  constexpr int kFactors = 6;
  mpz_class u = 0;
  for (const u64 q : primes) {
    u64 least = 1;
    while (n_jacobi(-static_cast<i64>(least), q) != -1) ++least;
    const mpz_class others = m / q;
    u = (u + others * (least * n_invmod(mpz_class(others % q).get_ui(), q))) % m;
  }
  return [=](Draws& draws) {
    mpz_class x = 1;
    for (int k = 0; k < kFactors; ++k) {
      const mpz_class r = draws.below(m);
      x = x * ((r * r + u) % m) % m;
    }
    return x;
  };
}

CoprimeSampler make_sampler(const std::string& name, u64 modulus_bits, bool for_safe) {
  CoprimeSampler sampler{.draw = [](Draws&) { return mpz_class(0); }};
  if (name == "uniform") return sampler;
  std::vector<u64> primes;
  for (u64 q = 5; (sampler.modulus * q >> modulus_bits) == 0; q = n_nextprime(q, 1)) {
    primes.push_back(q);
    sampler.modulus *= q;
    sampler.unit_share *= 1 - 1 / real(q);
  }
  sampler.draw = name == "crt" ? by_crt(primes, sampler.modulus, for_safe)
                               : (name == "qr" ? by_squares : by_carmichael)(primes, sampler.modulus);
  return sampler;
}

}  // namespace

u64 Draws::next_limb() {
  if (used_ == limbs_.size()) {
    keystream_.read(writable_bytes_of(limbs_), stream_, block_);
    block_ += limbs_.size() / 2;
    used_ = 0;
  }
  return limbs_[used_++];
}

mpz_class Draws::below(const mpz_class& bound) {
  std::vector<u64> limbs(limbs_of(bound).size() + 1);
  for (u64& limb : limbs) limb = next_limb();
  return to_mpz(limbs) % bound;
}

u64 Draws::below(u64 bound) {
  const u64 low = next_limb();
  return static_cast<u64>((u128{next_limb()} << 64 | low) % bound);
}

const CoprimeSampler& CoprimeSampler::named(const std::string& name, u64 modulus_bits, bool for_safe) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, u64, bool>, CoprimeSampler> made;
  const std::lock_guard lock(mutex);
  CoprimeSampler& sampler = made[{name, modulus_bits, for_safe}];
  if (!sampler.draw) sampler = make_sampler(name, modulus_bits, for_safe);
  return sampler;
}

Progression::Progression(const mpz_class& least, const mpz_class& most, const mpz_class& residue,
                         const mpz_class& step, const CoprimeSampler& units)
    : units_(units),
      least_(least),
      residue_(residue),
      step_(step),
      period_(step * units.modulus),
      periods_((most - least + 1) / period_) {
  CHECK(periods_ > 0 && mpz_invert(inverse_.get_mpz_t(), units.modulus.get_mpz_t(), step.get_mpz_t()) != 0);
}

mpz_class Progression::draw(Draws draws) const {
  const mpz_class x = units_.draw(draws);
  const mpz_class both = x + units_.modulus * modulo((residue_ - x) * inverse_, step_);
  return least_ + modulo(both - least_, period_) + period_ * draws.below(periods_);
}

}  // namespace pqrsa
