// The digest of a file that a command has written, by which its receiver can check a copy. It is the one that
// a run records of an input.
#pragma once

#include "engine/scheduling/job.h"

namespace pqrsa {

// On all threads. `leaves` are of its first whole blocks, as they were before it got its header.
std::string file_digest(const fs::path& path, std::vector<Digest> leaves = {});

// The node `written`, which fills the first `bytes` of the part file that the shard `head` names. If they are
// more than a segment, all ranks then hash them.
Node with_output_leaves(const Node& written, const std::string& head, u64 bytes, u64 segment_bytes);
// What they made, if anything.
std::vector<Digest> output_leaves(const Store& store);

void add_output_digest_operations(Operations& operations, const Store& store);

}  // namespace pqrsa
