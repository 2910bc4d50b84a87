// Starts a job on all ranks: rank 0 finds or creates the run, and then each rank opens it.
#pragma once

#include "campaign/launch/run_access.h"
#include "campaign/settings/options.h"
#include "mpi/resources.h"

namespace pqrsa {

// Rank 0 reports any failure and returns the job's status; the others return Status::kDone.
Status launch(const Choices& choices, const Preparation& prepare);

}  // namespace pqrsa
