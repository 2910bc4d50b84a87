// A rebalanced key's public exponent, from short private ones. docs/streams.md defines it.
#pragma once

#include "math/primes/stream.h"

namespace pqrsa {

// `primes` are all the key's, side by side.
mpz_class rebalanced_exponent_vartime(const Secret& seed, const KeyParams& params, ConstLimbs primes);

}  // namespace pqrsa
