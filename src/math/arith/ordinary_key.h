// The private-key operation for a modulus of ordinary size, in memory, in each form that the companion papers
// give. Secret: the primes, the values' roots and all that lies between. Public: sizes, powers and exponents
// e.
#pragma once

#include <functional>
#include <map>

#include "math/arith/constant_time.h"

namespace pqrsa {

// One object serves one thread. Each e is odd and coprime to every p - 1, and each value is below N. Results
// have as many limbs as N, and are not checked.
class OrdinaryKey {
 public:
  struct PrimePower {
    Digits prime;  // Its top limb is not zero.
    u64 power = 1;
  };
  explicit OrdinaryKey(const std::vector<PrimePower>& factors);

  ConstLimbs modulus() const { return n_.limbs(); }

  // By the usual CRT, with coefficients. A long e is taken for a rebalanced key's, and the length of its
  // short inverses is not hidden.
  Digits crt_root(ConstLimbs c, const mpz_class& e) const;

  // Blinded, and with no inversion, even to lift a root to a power of its prime (Hamburg, Tunstall and Xiao,
  // sections 3 and 3.1). It raises c to the power e - 1, so e should be short.
  Digits inverse_free_root(ConstLimbs c, const mpz_class& e) const;

  // The root of each base, to the degree of its exponent. Those are pairwise coprime, and the bases are
  // units. The whole batch runs modulo each prime, its powers share their squarings, and all its divisions
  // take one inversion.
  std::vector<Digits> batch_roots(const PowerTerms<Digits>& batch) const;

  // The same for distinct primes, with no inversion but for the coefficients of the CRT.
  std::vector<Digits> inverse_free_batch_roots(const PowerTerms<Digits>& batch) const;

 private:
  struct Factor {
    ConstantTimeModulus prime, ring;  // The second is modulo the power.
    u64 power;
    Digits cofactor;  // N over that.
    // Kept from their first use.
    mutable Digits coefficient;
    mutable std::map<mpz_class, RootExponents> exponents;

    const RootExponents& exponents_for(const mpz_class& e) const;
    Digits inverse_root(ConstLimbs u, const mpz_class& e) const;  // Modulo the prime.
    Digits root(ConstLimbs c, const mpz_class& e) const;
    Digits root_over(ConstLimbs c, const mpz_class& e, const Digits& y) const;
  };

  // The numbers that are `parts(factor)` modulo each factor.
  std::vector<Digits> interpolate(const std::function<std::vector<Digits>(const Factor&)>& parts) const;

  ConstantTimeModulus n_;
  std::vector<Factor> factors_;
};

}  // namespace pqrsa
