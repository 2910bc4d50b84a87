#include "math/arith/ordinary_key.h"

#include "math/arith/roots.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

constexpr u64 kAllExponents = u64{3} * 5 * 7 * 11 * 13 * 65537;

mpz_class suitable_prime(u64 bits, u64 seed) {
  mpz_class p = (mpz_class(1) << (bits - 1)) + to_mpz(random_limbs(3, seed));
  do {
    mpz_nextprime(p.get_mpz_t(), p.get_mpz_t());
  } while (gcd(p - 1, kAllExponents) != 1);
  return p;
}

mpz_class power(const mpz_class& x, const mpz_class& e, const mpz_class& n) {
  mpz_class result;
  mpz_powm(result.get_mpz_t(), x.get_mpz_t(), e.get_mpz_t(), n.get_mpz_t());
  return result;
}

TEST(OrdinaryKey, EveryFormUndoesThePower) {
  for (const std::vector<u64>& powers : {std::vector<u64>{1, 1}, {1, 1, 1}, {2, 1}, {1, 4, 3}}) {
    std::vector<OrdinaryKey::PrimePower> factors;
    factors.reserve(powers.size());
    for (const u64 k : powers)
      factors.push_back({digits_of(limbs_of(suitable_prime(255 + factors.size(), k))), k});
    const OrdinaryKey key(factors);
    const mpz_class n = to_mpz(key.modulus());
    for (const mpz_class& x : std::vector<mpz_class>{0, 1, n - 1, n / 7}) {
      for (const u64 e : {3, 65537}) {
        EXPECT_TRUE(to_mpz(key.crt_root(limbs_of(power(x, e, n)), e)) == x);
        EXPECT_TRUE(to_mpz(key.inverse_free_root(limbs_of(power(x, e, n)), e)) == x);
      }
    }
    PowerTerms<Digits> batch;
    for (const u64 e : {7, 3, 25, 11, 13}) {
      batch.push_back({digits_of(limbs_of(power(n / e, e, n))), e});
      const std::vector<Digits> roots = key.batch_roots(batch);
      for (u64 i = 0; i < batch.size(); ++i) EXPECT_TRUE(to_mpz(roots[i]) == n / batch[i].exponent);
      EXPECT_TRUE(std::ranges::max(powers) > 1 || key.inverse_free_batch_roots(batch) == roots);
    }
  }
}

TEST(LiftedRoots, HoldModuloEachPower) {
  constexpr u64 kBits = 500, kWidth = 8, kFactorWidth = 32, kExponent = 15;
  const std::vector<u64> powers{1, 2, 4, 3};
  Natural primes(4 * kWidth), factors(4 * kFactorWidth), values(factors.size());
  for (u64 i = 0; i < 4; ++i) {
    const mpz_class p = suitable_prime(kBits, i);
    mpz_class factor;
    mpz_pow_ui(factor.get_mpz_t(), p.get_mpz_t(), powers[i]);
    assign(primes.slice(i * kWidth, kWidth), limbs_of(p));
    assign(factors.slice(i * kFactorWidth, kFactorWidth), limbs_of(factor));
    assign(values.slice(i * kFactorWidth, kFactorWidth), limbs_of(i == 3 ? mpz_class(0) : factor / 7));
  }
  const Natural roots = lifted_inverse_roots(values, factors, powers, primes, kBits, kExponent);
  for (u64 i = 0; i < 4; ++i) {
    const auto at = [i](const Natural& all) { return to_mpz(all.slice(i * kFactorWidth, kFactorWidth)); };
    EXPECT_TRUE(i == 3 ? at(roots) == 0
                       : power(at(roots), kExponent, at(factors)) * at(values) % at(factors) == 1)
        << i;
  }
}

}  // namespace
}  // namespace pqrsa
