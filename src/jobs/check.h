// Checking a key's run, finished or not. It is a job with a run of its own, and changes nothing that it
// checks.
#pragma once

#include "jobs/job_setup.h"

namespace pqrsa {

// With `full`, every prime is tested again.
Manifest check_manifest(const Run& target, bool full);

// Its `finish` prints the verdict, and throws with Status::kRejected if anything is wrong.
Job check_job(const JobSetup& setup);

}  // namespace pqrsa
