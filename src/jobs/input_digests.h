// The digests of inputs that are too long for one rank to hash before the job. The job's first tasks hash
// them by ranges, and then add the digests to the run's manifest. Until then, such a file is known by its
// stamp.
#pragma once

#include "engine/scheduling/job.h"
#include "jobs/input_file.h"
#include "storage/run/trusted.h"

namespace pqrsa {

// The goal, which does not begin before those of the inputs that await a digest have theirs.
Node after_digests(const std::vector<InputFile>& inputs, u64 segment_bytes, Node goal);

// Those in the receipts of such a pass, in order.
std::vector<Digest> leaves_of_ranges(const Store& store, const std::string& fold, u64 ranges);

void add_digest_operations(Operations& operations, const TrustedRun& run, const Store& store);

}  // namespace pqrsa
