// Checking a run, finished or not. It is a job with a run of its own. Unless it repairs, it changes nothing
// that it checks.
#pragma once

#include "jobs/job_setup.h"

namespace pqrsa {

constexpr const char* kCheckJob = "check";

// What a check with a durable directory has printed.
constexpr const char* kCheckVerdictFile = "jobs/verdict";

// With `full`, every prime is tested again. With `repairs`, any job on the check's run sets aside what is
// lost.
Manifest check_manifest(const RunView& target, bool full, bool repairs = false);

// Its `finish` prints the verdict. If anything is wrong it throws with Status::kRejected, or, if the setup
// has a list for what is lost, sets those files aside and lists them.
Job check_job(const JobSetup& setup);

}  // namespace pqrsa
