// Modular powers of 2 and 3 for many moduli of about a prime's size, on the active kernel.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "math/arith/natural.h"
#include "math/arith/power_ways.h"

namespace pqrsa {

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
