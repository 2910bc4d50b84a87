// The digests of a job's files. The receiver of an output can check a copy by its digest.
//
// An input may be too long for one rank to hash before the job. The job's first tasks then hash it by ranges,
// and add the digest to the run's manifest. Until then, such a file is known by its stamp.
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

// On all threads. `leaves` are of its first whole blocks, as they were before it got its header.
std::string file_digest(const fs::path& path, std::vector<Digest> leaves = {});

// The node `written`, which fills the first `bytes` of the part file that the shard `head` names. If they are
// more than a segment, all ranks then hash them.
Node with_output_leaves(const Node& written, const std::string& head, u64 bytes, u64 segment_bytes);
// What they made, if anything.
std::vector<Digest> output_leaves(const Store& store);

void add_output_digest_operations(Operations& operations, const Store& store);

}  // namespace pqrsa
