// The HDF5 container of a shard; docs/formats.md has the layout. This is the only code that calls HDF5.
//
// HDF5 lays out the file and holds the small parts. The limbs are one contiguous dataset, which callers read
// and write by offset, so bulk I/O takes no lock and a full disk is met outside the library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/crypto.h"
#include "store/files.h"

namespace pqrsa {

constexpr u64 kShardFormat = 1;

struct ShardHeader {
  u64 format = kShardFormat;
  u64 limbs = 0;
  u64 block_limbs = 0;
  bool sealed = true;
  Digest salt{};
  std::vector<Tag> tags;  // One for each block, then one for the note.
  std::vector<u8> note;
  u64 offset_bytes = 0;  // Of the limbs in the file.
};

// Overwrites the file with a container for `limbs` limbs, and returns where they go.
u64 begin_container(const fs::path& path, u64 limbs);

// Adds the rest of the header, once the limbs are written.
void finish_container(const fs::path& path, const ShardHeader& header);

// Nothing if the file is not a well-formed container. Of another format, only `format` is read.
std::optional<ShardHeader> read_container(const fs::path& path, u64 file_bytes);

std::string hdf5_version();

}  // namespace pqrsa
