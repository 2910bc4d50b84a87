// Starts a job on all ranks: rank 0 finds or creates the run, and then each rank opens it.
#pragma once

#include "campaign/launch/invocation.h"
#include "campaign/launch/run_access.h"
#include "campaign/settings/options.h"
#include "mpi/resources.h"

namespace pqrsa {

// Rank 0 reports any failure and returns the job's status; the others return Status::kDone.
Status launch(const Choices& choices, const Preparation& prepare);

// How each command that is a job finds or makes its run.

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
Preparation prepare_restore(const Invocation& invocation);
Preparation prepare_check(const Invocation& invocation);   // For repair too.
Preparation prepare_submit(const Invocation& invocation);  // Continues any run, or makes a key's.
Preparation prepare_multiply(const Invocation& invocation);
Preparation prepare_primes(const Invocation& invocation);
Preparation prepare_audit(const Invocation& invocation);
Preparation prepare_key_use(const Invocation& invocation);

}  // namespace pqrsa
