// Where a run stands, from its manifest and its jobs' status files alone.
#pragma once

#include "store/run.h"

namespace pqrsa {

// One line on what the run computes.
std::string describe_run(const Run& run);

// `disk_bytes` is null without `with_disk`.
Json run_status(const Run& run, bool with_disk = true);
std::string format_status(const Json& status);

}  // namespace pqrsa
