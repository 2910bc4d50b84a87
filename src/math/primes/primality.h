// Probable-prime tests of odd numbers above 3. Their time depends on the numbers.
#pragma once

#include <span>
#include <vector>

#include "math/arith/natural.h"

namespace pqrsa {

// The base-2 Fermat test on the active kernel. Only for numbers that nobody chose: see math/arith/power.h.
std::vector<bool> fermat_tests_vartime(std::span<const mpz_class> numbers);

// The strong test to base 3. A number that fails on the lanes is tested again on GMP, and a wrong power
// that is exactly 1 or -1 is out of the question, so any number may be given.
std::vector<bool> strong_tests_vartime(std::span<const mpz_class> numbers);

// FLINT's Baillie-PSW test, which shares no code with the kernels.
bool independent_test_vartime(ConstLimbs number);

// Checks the active kernel against known answers, in every way and lane. Throws WrongResult if it is faulty.
void check_kernel();

}  // namespace pqrsa
