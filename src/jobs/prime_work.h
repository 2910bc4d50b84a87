// The items in a task's cost that are work on primes.
#pragma once

#include <cmath>

#include "engine/scheduling/job.h"

namespace pqrsa {

constexpr std::string_view kSearchedPrimes = "searched", kConfirmedPrimes = "confirmed",
                           kRegeneratedPrimes = "regenerated", kPrimeRoots = "roots";

// For progress. The rates are like those that `pqrsa bench rates` gives on a server with AVX-512.
inline void weigh_prime_work(Job& job, u64 prime_bits) {
  constexpr double kPowerSeconds = 4.5e-3, kPowerBits = 4096, kPowerGrowth = 2.3, kLeastPowerSeconds = 2e-5;
  constexpr double kRegenerationSeconds = 1e-6;
  constexpr double kBitsPerTest = 66;  // A search tests one candidate for this many bits of the prime.
  const double power =
      kLeastPowerSeconds + kPowerSeconds * std::pow(real(prime_bits) / kPowerBits, kPowerGrowth);
  job.item_seconds = {{kSearchedPrimes, power * real(prime_bits) / kBitsPerTest},
                      {kConfirmedPrimes, power},
                      {kRegeneratedPrimes, kRegenerationSeconds},
                      {kPrimeRoots, power}};
}

}  // namespace pqrsa
