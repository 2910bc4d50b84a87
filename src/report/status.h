// Where a run stands, from its manifest and its jobs' status files alone.
#pragma once

#include "run/view.h"

namespace pqrsa {

// One line on what the run computes.
std::string describe_run(const RunView& run);

// `disk_bytes` is null without `with_disk`.
Json run_status(const RunView& run, bool with_disk = true);
std::string format_status(const Json& status);

}  // namespace pqrsa
