// The durable directory of a run holds what a purge of scratch must not take: the manifest, the hints, the
// timings and the jobs' files. The run reaches them through symbolic links.
#pragma once

#include "store/files.h"

namespace pqrsa {

// Empty if the run has none.
fs::path durable_of(const fs::path& run_dir);
// Whether a run has been linked to this directory.
bool holds_run(const fs::path& durable_dir);

void refuse_durable_within(const fs::path& run_dir, const fs::path& durable_dir);

// Moves to `durable_dir` what belongs there, and puts back in the run whatever of its manifest and links is
// gone. One of the two must have a manifest. Returns whether anything had to be done.
bool link_to_durable(const fs::path& run_dir, const fs::path& durable_dir);

// Whether `path` is `folder` or lies below it, once links are followed.
bool is_within(const fs::path& path, const fs::path& folder);

}  // namespace pqrsa
