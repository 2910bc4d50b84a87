// The items in a task's cost that are work on primes.
#pragma once

#include <string_view>

namespace pqrsa {

constexpr std::string_view kSearchedPrimes = "searched", kConfirmedPrimes = "confirmed",
                           kRegeneratedPrimes = "regenerated", kPrimeRoots = "roots";

}  // namespace pqrsa
