// How a command comes by a run that it may work on.
#pragma once

#include "cli/options.h"
#include "jobs/run_life.h"

namespace pqrsa {

// Whether there is a run, once what a purge took has been put back from its durable directory.
bool find_run(const fs::path& dir, const Settings& settings);

// For rank 0: authenticates the run, or adopts it, and closes it to other users.
TrustedRun take_run(const RunView& run, const Choices& choices, Voucher voucher);

}  // namespace pqrsa
