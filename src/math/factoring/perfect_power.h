// Whether a number is a perfect power, in about the time of a few products of its size.
#pragma once

#include <gmpxx.h>

#include "base/types.h"

namespace pqrsa {

// Replaces n by its least root, and returns the exponent, which is 1 unless n was a perfect power.
// n has no prime factor below 2^least_factor_bits, which is at least 2.
u64 take_least_root(mpz_class& n, u64 least_factor_bits);

}  // namespace pqrsa
