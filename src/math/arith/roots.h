// The one step of the private-key operation that works modulo each prime.
#pragma once

#include <optional>
#include <vector>

#include "math/arith/natural.h"
#include "math/arith/power.h"

namespace pqrsa {

// 1 over the e-th root of u modulo p, or 0 for 0, for each value u and prime p. For e = 3 that is
// u^((p - 2) / 3). All three lie side by side in ceil(prime_bits / 64) limbs each. Each p has prime_bits
// bits, e is odd and coprime to p - 1, and u is below p.
//
// Secret: the values, the primes and the results. Public: e, their size and count, and whether a prime has
// digits crafted to make the floating-point lanes round wrongly: their every result is checked, and such a
// prime is done again on GMP's mpn_sec_powm. It takes the fastest way, unless one is named.
Natural inverse_roots(ConstLimbs values, ConstLimbs primes, u64 prime_bits, const mpz_class& e = 3,
                      std::optional<PowerWay> named = {});

// The same modulo powers of the primes, by Hensel lifting with no inversion. The values and the results are
// laid out as `factors` are, and factor i is prime i to the power powers[i].
Natural lifted_inverse_roots(ConstLimbs values, ConstLimbs factors, const std::vector<u64>& powers,
                             ConstLimbs primes, u64 prime_bits, const mpz_class& e);

}  // namespace pqrsa
