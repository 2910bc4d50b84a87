// What a submitted job does for its campaign, before and after its ranks run.
//
// Either call may requeue the job, if that is the only way left to go on. Either throws if the job can have
// no successor, or the campaign has given up. That fails the job, so that Slurm sends its mail.
#pragma once

#include "base/error.h"
#include "campaign/slurm/process.h"
#include "storage/files/files.h"

namespace pqrsa {

// Returns the flags for this job, or throws with Status::kStopped if it should not run.
Words begin_job(const fs::path& folder, const std::string& place);

// `cancelled` says whether the job's shell got SIGTERM.
void end_job(const fs::path& folder, const std::string& place, Status ranks, bool cancelled);

}  // namespace pqrsa
