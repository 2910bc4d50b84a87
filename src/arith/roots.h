// The one step of the private-key operation that works modulo each prime.
#pragma once

#include "arith/natural.h"

namespace pqrsa {

// u^((p - 2) / 3) mod p for each value u and prime p, which is 1 over the cube root of u, or 0 for 0. All
// three lie side by side in ceil(prime_bits / 64) limbs each. Each p has prime_bits bits and is 2 mod 3, and
// u is below it.
//
// Secret: the values, the primes and the results. Public: their size and count, and whether a prime has
// digits crafted to make the lanes round wrongly: every result is checked, and such a prime is done again on
// GMP's mpn_sec_powm.
Natural inverse_cube_roots(ConstLimbs values, ConstLimbs primes, u64 prime_bits);

}  // namespace pqrsa
