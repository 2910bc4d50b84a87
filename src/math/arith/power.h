// Modular powers of 2 and 3 for many moduli of about a prime's size, on the active kernel.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "math/arith/natural.h"
#include "math/kernels/power.h"

namespace pqrsa {

// The ways to compute modular powers. Which is fastest depends on the CPU and the size, so each rank times
// them.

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

// The powers.

struct Power {
  mpz_class exponent;
  mpz_class modulus;  // Odd.
};

// base^exponent mod modulus for each entry. On floating-point lanes the result is exact only statistically
// (see math/kernels/power.h): trust it alone only for moduli that nobody chose. Each takes the fastest way
// for its size, unless one of power_ways is named. What that way cannot take goes to GMP.
std::vector<mpz_class> powers_vartime(u64 base, std::span<const Power> powers,
                                      std::optional<PowerWay> way = {});

// Always the same powers, which every way takes: full-size moduli with dense digits, and shorter exponents.
std::vector<Power> sample_powers(u64 count, u64 modulus_bits, u64 exponent_bits);

}  // namespace pqrsa
