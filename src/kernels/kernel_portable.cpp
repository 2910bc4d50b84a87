// The kernel for any CPU. Without vector FMA, modular powers are faster on GMP.
#include "kernels/kernel.h"

namespace pqrsa {

constinit const LaneCode kPortableCode{.lanes = 1, .power = nullptr};

}  // namespace pqrsa
