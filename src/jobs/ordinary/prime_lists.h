// The jobs that need keygen's search and no tree: lists of special primes, and many users' ordinary keys.
#pragma once

#include "jobs/job_setup.h"
#include "math/primes/stream.h"

namespace pqrsa {

constexpr const char* kPrimesJob = "primes";
constexpr const char* kUsersJob = "user-keys";
constexpr u64 kMostListedPrimes = u64{1} << 24;
constexpr u64 kMostUsers = 100'000;

struct PrimeList {
  PrimeListOptions order;
  std::string out;
};
PQRSA_RECORD(PrimeList, order, out)

// Fills in the length of the known factors, if the order leaves it open.
Manifest primes_manifest(PrimeListOptions order, const std::string& out, const Settings& settings);
Job primes_job(const JobSetup& setup);

Manifest users_manifest(const KeyParams& params, u64 users, const Settings& settings);
Job users_job(const JobSetup& setup);
// Throws unless each user's three files are there, whole, and one key's.
void require_user_keys(const RunView& run);

}  // namespace pqrsa
