// Where a run stands, from its manifest and its jobs' status files alone.
#pragma once

#include "store/run.h"

namespace pqrsa {

// One line on what the run computes.
std::string describe_run(const Run& run);

Json run_status(const Run& run);
std::string format_status(const Json& status);

}  // namespace pqrsa
