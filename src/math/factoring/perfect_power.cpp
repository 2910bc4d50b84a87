// A k-th power is one modulo every prime q = 1 mod k, where only one unit in k is. So one remainder tree
// tests all prime exponents at once, and a root is taken only for those that pass many such tests.
#include "math/factoring/perfect_power.h"

#include <flint/ulong_extras.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/crypto.h"
#include "base/threads.h"
#include "math/arith/natural.h"
#include "math/factoring/stages.h"

namespace pqrsa {
namespace {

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
