#include "math/factoring/methods.h"

#include <flint/ulong_extras.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "base/crypto.h"
#include "base/error.h"
#include "base/threads.h"
#include "math/arith/natural.h"

namespace pqrsa {
namespace {

// Torsion makes 12 divide a curve's order, on top of its usual share of small primes.
mpz_class first_stage_multiplier(const Bounds& bounds) { return 12 * smooth_multiplier(bounds.b1); }

// A proper divisor of n, all of which `method` finds within `bounds`; or 1.
mpz_class proper_divisor(const mpz_class& n, const Method& method, const Bounds& bounds) {
  constexpr u64 kSpareCurves = 200;
  mpz_class root;
  for (u64 k = 2; mpz_perfect_power_p(n.get_mpz_t()) != 0; ++k) {
    if (mpz_root(root.get_mpz_t(), n.get_mpz_t(), k) != 0) return root;
  }
  const Ring ring(n);
  for (u64 low = 0, high = bounds.b2; high - low > 1;) {
    const u64 middle = std::max(low + 1, static_cast<u64>(std::sqrt(real(low + 1) * real(high - 1))));
    mpz_class found = method(ring, {std::min(middle, bounds.b1), middle});
    if (found != 1 && found != n) return found;
    (found == 1 ? low : high) = middle;
  }
  for (u64 index = 0; index < kSpareCurves; ++index) {
    const u64 b1 = std::min(bounds.b1, 8 * (index + 1));
    mpz_class found = try_curve(ring, index, {b1, 50 * b1});
    if (found != 1 && found != n) return found;
  }
  return 1;
}

// A k-th power is one modulo every prime q = 1 mod k, where only one unit in k is. So one remainder tree
// tests all prime exponents at once, and a root is taken only for those that pass many such tests.

struct Exponent {
  u64 k;
  u64 q = 0, residue = 0;  // The prime of its current test, and n modulo that.
  double odds = 1;         // Against a number that is no k-th power passing the tests so far.
};

class RemainderTree {
 public:
  explicit RemainderTree(std::span<Exponent> exponents) : exponents_(exponents) {
    constexpr u64 kLeafPrimes = 64;
    if (exponents.size() <= kLeafPrimes) {
      for (const Exponent& exponent : exponents) product_ *= exponent.q;
      return;
    }
    throw_if_interrupted();
    halves_.emplace_back(exponents.first(exponents.size() / 2));
    halves_.emplace_back(exponents.subspan(exponents.size() / 2));
    product_ = halves_[0].product_ * halves_[1].product_;
  }

  void reduce(const mpz_class& x) const {
    throw_if_interrupted();
    const mpz_class rest = x % product_;
    for (const RemainderTree& half : halves_) half.reduce(rest);
    if (!halves_.empty()) return;
    for (Exponent& exponent : exponents_) exponent.residue = mpz_fdiv_ui(rest.get_mpz_t(), exponent.q);
  }

 private:
  std::span<Exponent> exponents_;
  mpz_class product_ = 1;
  std::vector<RemainderTree> halves_;
};

u64 prime_for(u64 k, u64 least) {
  u64 q = round_up(least, 2 * k) + 1;
  while (n_is_prime(q) == 0) q += 2 * k;
  return q;
}

// For odd n and k. A root that fits a word is n^(1/k) modulo 2^64, where the units have exponent 2^62.
// Its logarithm must then agree with n's.
bool may_have_word_root(const mpz_class& n, double log_n, u64 k) {
  u64 inverse = k, root = 1, square = mpz_getlimbn(n.get_mpz_t(), 0);
  for (int step = 0; step < 5; ++step) inverse *= 2 - k * inverse;
  for (; inverse != 0; inverse /= 2, square *= square) root *= inverse % 2 == 1 ? square : 1;
  return std::abs(std::log2(real(root)) - log_n / real(k)) < 1e-9;
}

// The primes that n may be a power to. Most have roots so short that they need no remainder.
std::vector<Exponent> possible_exponents(const mpz_class& n, u64 least_factor_bits) {
  long bits = 0;
  const double top = mpz_get_d_2exp(&bits, n.get_mpz_t()), log_n = std::log2(top) + real(bits);
  std::vector<Exponent> exponents;
  for_primes(1, bits / least_factor_bits, [&](u64 k) {
    throw_if_interrupted();
    if (k == 2 || real(bits) > real(k * kLimbBits) || may_have_word_root(n, log_n, k))
      exponents.push_back({k});
  });
  return exponents;
}

}  // namespace

// It balances the baby steps against the giant ones, as far as memory allows.
u64 Bounds::giant_step() const {
  constexpr u64 kMostStep = 2310;
  const u64 step = std::min(kMostStep, static_cast<u64>(std::sqrt(5 * real(b2)))),
            unit = step < 210 ? 30 : 210;
  return std::max(unit, step / unit * unit);
}

mpz_class smooth_multiplier(u64 bound) {
  mpz_class multiplier = 1;
  for (u64 k = 1; n_root(bound, k) > 1; ++k) multiplier *= mpz_class::primorial(n_root(bound, k));
  return multiplier;
}

void for_primes(u64 low, u64 high, const std::function<void(u64)>& each) {
  n_primes_t primes;
  n_primes_init(primes);
  const std::unique_ptr<n_primes_struct, void (*)(n_primes_struct*)> owner(primes, n_primes_clear);
  n_primes_jump_after(primes, low);
  for (u64 prime = n_primes_next(primes); prime <= high; prime = n_primes_next(primes)) each(prime);
}

RingValue to_common_bottom(std::vector<Fraction>& fractions) {
  RingValue before = fractions.front().bottom, after = fractions.back().bottom;
  for (u64 i = 1; i < fractions.size(); ++i) {
    Fraction &up = fractions[i], &down = fractions[fractions.size() - 1 - i];
    up.top = up.top * before;
    before = before * up.bottom;
    down.top = down.top * after;
    after = after * down.bottom;
  }
  return before;
}

std::vector<mpz_class> divide_by_small_primes(mpz_class& n) {
  constexpr u64 kBound = u64{1} << kTrialBits;
  const mpz_class small = gcd(n, mpz_class::primorial(kBound));
  std::vector<mpz_class> factors;
  for_primes(1, kBound, [&](u64 prime) {
    if (mpz_divisible_ui_p(small.get_mpz_t(), prime) != 0) factors.emplace_back(prime);
  });
  for (mpz_class part = small; part != 1; part = gcd(n, part * part)) n /= part;
  return factors;
}

mpz_class try_rho(const Ring& ring, u64 steps) {
  const RingValue ten = ring(10);
  RingValue slow = ring(1), fast = ring(11), product = slow;
  for (u64 step = 0; step < steps; ++step) {
    product = product * (fast - slow);
    slow = square(slow) + ten;
    fast = square(square(fast) + ten) + ten;
  }
  return product.gcd_with_modulus();
}

mpz_class try_conic(const Ring& ring, i64 delta, const Bounds& bounds) {
  const ConicPoint start{ring(4), ring(1), ring(delta)};
  return second_stage(multiple_of(start, first_stage_multiplier(bounds)), bounds).gcd_with_modulus();
}

mpz_class try_curve(const Ring& ring, u64 index, const Bounds& bounds) {
  const EdwardsPoint start = EdwardsPoint::on_curve(ring, index),
                     end = multiple_of(start, first_stage_multiplier(bounds));
  if (!end.shares_curve_with(start)) throw WrongResult("a point has left its curve");
  return second_stage(end, bounds).gcd_with_modulus();
}

bool is_known_prime(const mpz_class& n) {
  return bit_length(limbs_of(n)) <= kMostTestedBits && mpz_probab_prime_p(n.get_mpz_t(), 24) != 0;
}

std::vector<mpz_class> find_factors(const Ring& ring, const Method& method, const Bounds& bounds) {
  std::vector<mpz_class> factors, pending{method(ring, bounds)};
  while (!pending.empty()) {
    const mpz_class n = std::move(pending.back());
    pending.pop_back();
    if (n == 1) continue;
    const mpz_class divisor = is_known_prime(n) ? 1 : proper_divisor(n, method, bounds);
    if (divisor == 1) {
      factors.push_back(n);
    } else {
      pending.insert(pending.end(), {divisor, n / divisor});
    }
  }
  return factors;
}

u64 take_least_root(mpz_class& n, u64 least_factor_bits) {
  constexpr double kEnoughOdds = 1e9;
  std::vector<Exponent> open = possible_exponents(n, least_factor_bits);
  u64 power = 1;
  // The first round has the least primes, for a small tree. Later ones are random, since a number such as
  // m! + 1 passes for all that are small.
  for (std::array<u64, 1> draw{}; !open.empty(); random_bytes(writable_bytes_of(draw))) {
    parallel_ranges(open.size(), [&](u64 first, u64 last) {
      for (u64 i = first; i < last; ++i) open[i].q = prime_for(open[i].k, 1 + draw[0] / 8);
    });
    RemainderTree(open).reduce(n);
    std::erase_if(open, [](const Exponent& e) {
      return e.residue != 0 &&
             n_powmod2_ui_preinv(e.residue, (e.q - 1) / e.k, e.q, n_preinvert_limb(e.q)) != 1;
    });
    // A root of n is a power only to exponents that n is, so the others stay ruled out.
    const auto is_settled = [](const Exponent& e) { return e.odds >= kEnoughOdds; };
    for (Exponent& e : open) {
      if (draw[0] != 0) e.odds *= real(e.k);
      for (mpz_class root; is_settled(e) && mpz_root(root.get_mpz_t(), n.get_mpz_t(), e.k) != 0; power *= e.k)
        n.swap(root);
    }
    std::erase_if(open, is_settled);
  }
  return power;
}

}  // namespace pqrsa
