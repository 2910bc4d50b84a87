// Product and remainder trees in memory.
//
// A level is one array. Its nodes lie side by side, each as wide as the leaves below it together, so every
// level has the same size, and the last node of a level may be narrower than the rest.
#pragma once

#include <functional>
#include <vector>

#include "arith/natural.h"

namespace pqrsa {

// Multiplies neighbouring nodes of `width_limbs` each. A node without a neighbour is copied.
void multiply_pairs(Limbs out, ConstLimbs level, u64 width_limbs);

// The product of all leaves, holding two levels at a time. Calls after_level(k) when level k is complete.
Natural product_of(Natural leaves, u64 width_limbs, const std::function<void(u64)>& after_level = {});

// The memory that product_of needs, with its leaves.
u64 product_of_bytes(u64 total_limbs);

// x modulo each leaf, laid out as the leaves are, by a scaled remainder tree. No leaf may be zero.
// Throws WrongResult if the arithmetic went wrong on the way down.
Natural remainders(ConstLimbs x, ConstLimbs leaves, u64 width_limbs);

// The memory that remainders needs beside its arguments.
u64 remainders_bytes(u64 leaf_count, u64 width_limbs);

}  // namespace pqrsa
