// What a submitted job does for its campaign, before and after its ranks run.
#pragma once

#include "cluster/campaign.h"

namespace pqrsa {

// Returns the flags for this job, or throws with Status::kStopped if it should not run. `usable_seconds` is
// zero if the job has no time limit.
Words begin_job(const fs::path& folder, const std::string& place, double usable_seconds);

// `status` is the ranks' exit status, or "cancelled". Throws if the campaign has now given up, which fails
// the job, so that Slurm sends its mail.
void end_job(const fs::path& folder, const std::string& place, const std::string& status);

}  // namespace pqrsa
