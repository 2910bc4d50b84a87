// A key's count of primes and their length, from whichever of its sizes the user gave.
#pragma once

#include "campaign/settings/options.h"

namespace pqrsa {

// Whether the settings say how large the key is.
bool is_sized(const Given& given);

// Fills in what follows from the given settings. KeyParams::validate judges the result.
void complete_shape(Choices& choices, const Given& given);

// For a setting, such as 65537 or 0x10001.
mpz_class exponent_in(const std::string& text);

// A single power K stands for K,1, and a list of ones for none.
std::vector<u64> powers_in(const std::string& text);

}  // namespace pqrsa
