// The floating-point transform has a length that is a power of two. A product that is somewhat too long for
// one is found modulo B^m + 1 by that length, and modulo B^k + 1 by a half, a quarter or an eighth of it.
// B is 2^64.
#pragma once

#include "math/arith/natural.h"

namespace pqrsa {

// out = a * b, where a is the longer. False if no such lengths fit, or a transform fails its check.
bool multiply_by_two_moduli(Limbs out, ConstLimbs a, ConstLimbs b);

}  // namespace pqrsa
