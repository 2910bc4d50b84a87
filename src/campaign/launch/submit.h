// `pqrsa submit`: examines a command, and only then makes its run and queues its jobs.
#pragma once

#include "campaign/launch/invocation.h"
#include "campaign/slurm/deferred.h"
#include "campaign/slurm/submission.h"

namespace pqrsa {

// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);

// `submit --after RUN`, for a command whose input that run may still be making.

// Nothing unless the run of --after is unfinished. Throws if the command could not run even after that.
std::optional<Deferred> deferral_of(const Invocation& invocation, const fs::path& dir,
                                    const fs::path& durable);
// False if that run has finished meanwhile.
bool defer(const Deferred& deferred);

// The config's cap is for the whole chain of runs, so this takes off what the earlier ones have used.
void share_cap(Submission& submission, const Invocation& invocation);

// A submitted repair only sets files aside. If the key was finished, its own run is then submitted.
void defer_after_repair(const Invocation& invocation, const Submission& submission);

}  // namespace pqrsa
