// Key generation: primes, their product tree, and the key files.
#pragma once

#include "jobs/job_setup.h"
#include "jobs/key_layout.h"

namespace pqrsa {

Manifest keygen_manifest(const KeyParams& params, const Settings& settings);

Job keygen_job(const JobSetup& setup);

}  // namespace pqrsa
