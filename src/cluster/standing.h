// What Slurm and a campaign's ledgers add to a run's status.
#pragma once

#include "report/status.h"

namespace pqrsa {

// It changes nothing, and asks Slurm only about an unfinished run that has had to do with it.
void add_standing(RunStatus& status, const RunView& run);

}  // namespace pqrsa
