// What Slurm and a campaign's accounts add to a run's status.
#pragma once

#include "campaign/report/status.h"

namespace pqrsa {

// Of a run as RunView::find takes it, or of one that `submit --after` is to make. It changes nothing, and
// asks Slurm only about an unfinished run that has had to do with it.
RunStatus full_status(const fs::path& path, const fs::path& durable_dir);

// What the cap is held against: the jobs that are accounted for, and the others up to their last beat.
double campaign_core_hours(const RunView& run);

}  // namespace pqrsa
