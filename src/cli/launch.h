// Starts a job on all ranks: rank 0 finds or creates the run, and then each rank opens it.
#pragma once

#include "cli/options.h"
#include "cli/resources.h"
#include "cli/run_access.h"

namespace pqrsa {

// The second half of a command's start: it makes or restores the run, and takes it.
using Commitment = std::function<PreparedRun()>;
// The first half examines what the command asks for. It runs on rank 0 alone, and is told whether all ranks
// share one node. Under `submit` it changes nothing.
using Preparation = std::function<Commitment(bool one_node)>;

// Rank 0 reports any failure and returns the job's status; the others return Status::kDone.
Status launch(const Choices& choices, const Preparation& prepare);

}  // namespace pqrsa
