// The least time that the CPU's peak rates allow for the active kernel's arithmetic.
#pragma once

#include "bench/bench.h"

namespace pqrsa {

// For floating-point work whose path does not depend on its results. The kernel must have vector lanes.
double least_seconds(const Work& work);

// For one Fermat test, with every lane full. Zero if it runs on GMP.
double least_test_seconds(u64 bits);

}  // namespace pqrsa
