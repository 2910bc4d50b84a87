// How long a run lasts, and what is left of it when a job ends.
#pragma once

#include "storage/run/trusted.h"

namespace pqrsa {

enum class Lifetime {
  kKept,
  kDisposable,  // Removed once it has reached its verdict.
  kTemporary,   // Removed however the job ends.
};

// For a run that gets no more jobs. The variables of `submit` may hold tokens and passwords.
void forget_submit_environment(const fs::path& run_dir);

// After a job that ended with `status`, and has or has not `completed` the run.
void clean_up(const TrustedRun& run, Lifetime lifetime, Status status, bool completed);

}  // namespace pqrsa
