// `pqrsa multiply`: the product of two files. Raw little-endian bytes are read and written in place.
#pragma once

#include "jobs/job_setup.h"
#include "jobs/number_file.h"

namespace pqrsa {

// `settings` has its memory filled in. With `resumable`, the run records the files' digests.
Manifest multiply_manifest(const fs::path& a, const fs::path& b, const fs::path& out, NumberFormat format,
                           const Settings& settings, bool resumable);

// Throws unless the run multiplies these files into `out`.
void refuse_other_operands(const RunView& run, const fs::path& a, const fs::path& b, const fs::path& out,
                           NumberFormat format);

Job multiply_job(const JobSetup& setup);

}  // namespace pqrsa
