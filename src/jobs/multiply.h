// `pqrsa multiply`: the product of two files of raw little-endian bytes, read and written in place.
#pragma once

#include "jobs/job_setup.h"

namespace pqrsa {

// With `resumable`, the run records the files' digests.
Manifest multiply_manifest(const fs::path& a, const fs::path& b, const fs::path& out,
                           const Settings& settings, bool resumable);

// Throws unless the run multiplies these files into `out`.
void refuse_other_operands(const Run& run, const fs::path& a, const fs::path& b, const fs::path& out);

Job multiply_job(const JobSetup& setup);

}  // namespace pqrsa
