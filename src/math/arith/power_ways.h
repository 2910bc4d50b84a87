// The ways to compute modular powers. Which is fastest depends on the CPU and the size, so each rank times
// them.
#pragma once

#include <string_view>
#include <vector>

#include "math/kernels/power.h"

namespace pqrsa {

// The last two are floating-point lanes, in each PowerForm.
enum class PowerWay { kGmp, kWords, kFewestOperations, kFewestMultiplies };

std::string_view name_of(PowerWay way);
PowerForm form_of(PowerWay way);

// How many powers cost as much as one, on the active kernel.
u64 lanes_of(PowerWay way);

// Those that the active kernel has, for moduli of that size, up to kPowerMostBits. GMP is last.
std::vector<PowerWay> power_ways(u64 modulus_bits = kPowerLeastBits);

// The first call for a kernel and a size in limbs takes a few hundredths of a second, on numbers that are no
// secret. After its own first call, a thread takes no lock.
PowerWay fastest_power_way(u64 modulus_bits);

inline u64 power_lanes(u64 modulus_bits) { return lanes_of(fastest_power_way(modulus_bits)); }

}  // namespace pqrsa
