// What a key, ciphertext or signature file is. It writes nothing.
#pragma once

#include "storage/formats/key_file.h"

namespace pqrsa {

struct DamagedBlock {
  u64 block = 0, offset = 0, bytes = 0;
};
PQRSA_RECORD(DamagedBlock, block, offset, bytes)

struct FileInfo {
  std::string kind, fingerprint;
  u64 format = kFlatFormat, bytes = 0;
  std::optional<std::string> description;
  std::optional<std::vector<DamagedBlock>> damaged_blocks;  // If its blocks were hashed.
  std::optional<std::string> seed;  // The one that was tested with a key.sec. Empty if none was found.
  std::optional<bool> seed_matches;
  std::optional<std::string> digest;  // Of any other file than a key, if it was hashed.
  std::optional<KeyInfo> key;
};
PQRSA_PARTIAL_RECORD(FileInfo, (key), kind, fingerprint, format, bytes, description, damaged_blocks, seed,
                     seed_matches, digest)

// With `verify`, all its blocks are hashed too, and a key.sec's seed is tested.
FileInfo file_info(const fs::path& path, bool verify, const fs::path& seed_file = {});
std::string format_info(const FileInfo& info, bool as_json);

}  // namespace pqrsa
