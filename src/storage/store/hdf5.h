// The HDF5 container of a shard; docs/formats.md has the layout. Nothing else calls HDF5.
//
// HDF5 lays out the file and holds the small parts. The limbs are one contiguous dataset, which callers read
// and write by offset, so bulk I/O takes no lock.
#pragma once

#include "base/crypto.h"
#include "storage/files/files.h"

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

// Where a container has its limbs, if there are this many.
u64 limbs_offset_bytes(u64 limbs);

// Writes all of the container but the limbs.
void write_container(const File& file, const ShardHeader& header);

// Nothing if the file is not a well-formed container. Of another format, only `format` is read. A file that
// cannot be read throws.
std::optional<ShardHeader> read_container(const File& file);

std::string hdf5_version();

}  // namespace pqrsa
