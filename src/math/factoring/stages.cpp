#include "math/factoring/stages.h"

#include <flint/ulong_extras.h>

#include <cmath>
#include <memory>

namespace pqrsa {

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

}  // namespace pqrsa
