// Products of integers in memory.
#pragma once

#include "arith/natural.h"

namespace pqrsa {

// out = a * b. It has a.size() + b.size() limbs, and overlaps neither.
void multiply(Limbs out, ConstLimbs a, ConstLimbs b);

// The memory that multiply needs beside its operands and its result.
u64 multiply_scratch_bytes(u64 a_limbs, u64 b_limbs);

// out = limbs [first, first + out.size()) of a * b, give or take 1, modulo 2^(64 * out.size()).
void middle_product(Limbs out, ConstLimbs a, ConstLimbs b, u64 first);

// out = the first out.size() limbs after the point of a / d, within 4 units of the last, modulo 1.
void fraction(Limbs out, ConstLimbs a, ConstLimbs d);

}  // namespace pqrsa
