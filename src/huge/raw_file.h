// A file of raw little-endian bytes as a stored integer. It is read in place; only its residue is stored.
#pragma once

#include "huge/stored.h"

namespace pqrsa {

// The length of the number in a file: all but the zero bytes at its end.
u64 significant_bytes(const File& file);

// Tasks of `range_limbs` each take the residue of the first `bytes` bytes. `folder` receives their shards.
Stored raw_file(const std::string& folder, const std::string& stage, const fs::path& path, u64 bytes,
                u64 range_limbs);

// How many limbs those tasks have been through.
u64 raw_file_progress(const fs::path& run_dir, const std::string& folder, u64 bytes, u64 range_limbs);

void add_raw_file_operations(Operations& operations, const Workshop& workshop);

}  // namespace pqrsa
