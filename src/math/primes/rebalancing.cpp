#include "math/primes/rebalancing.h"

#include "base/error.h"
#include "math/primes/samplers.h"

namespace pqrsa {

// Boneh and Shacham choose primes whose p - 1 share only a factor 2. These primes are independent, so instead
// each private exponent is 1 modulo whatever its p - 1 shares with the others. Then one e fits them all.
mpz_class rebalanced_exponent_vartime(const Secret& seed, const KeyParams& params, ConstLimbs primes) {
  Keystream keystream(seed.derive("pqrsa crt exponents 1\n" + params.lines()));
  const u64 width = params.prime_limbs();
  std::vector<mpz_class> orders, privates;
  mpz_class all = 1;
  for (u64 i = 0; i < params.primes; ++i)
    all *= orders.emplace_back(to_mpz(primes.subspan(i * width, width)) - 1);

  const mpz_class least = mpz_class(1) << (params.crt_bits - 1);
  mpz_class e = 0, lambda = 1;
  for (const mpz_class& order : orders) {
    const mpz_class shared = gcd(order, all / order);
    Draws draws(keystream, privates.size(), 0);
    mpz_class &d = privates.emplace_back(0), own, step;
    while (mpz_invert(own.get_mpz_t(), d.get_mpz_t(), order.get_mpz_t()) == 0)
      d = 1 + shared * (least + draws.below(least));
    const mpz_class common = gcd(lambda, order), rest = order / common;
    mpz_invert(step.get_mpz_t(), mpz_class(lambda / common).get_mpz_t(), rest.get_mpz_t());
    step *= (own - e) / common;
    mpz_mod(step.get_mpz_t(), step.get_mpz_t(), rest.get_mpz_t());
    e += lambda * step;
    lambda *= rest;
  }
  for (u64 i = 0; i < orders.size(); ++i) {
    if (e * privates[i] % orders[i] != 1)
      throw WrongResult("the public exponent does not undo a private one");
  }
  return e;
}

}  // namespace pqrsa
