// Kernels that compute nothing, and count the floating-point operations that the real ones are written with.
#pragma once

#include "math/kernels/kernel.h"

namespace pqrsa {

// Of whole vectors. A fused multiply-add is one multiply.
struct OperationCounts {
  u64 multiplies = 0, adds = 0;
};
inline OperationCounts counted_operations;

// No kernel branches on its data, so these take the same path as `model` does.
LaneCode counting_code(const LaneCode& model);

}  // namespace pqrsa
