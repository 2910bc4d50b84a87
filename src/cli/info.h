// `pqrsa info`: what a key, ciphertext or signature file is. It needs no seed, and writes nothing.
#pragma once

#include "base/record.h"
#include "files/files.h"

namespace pqrsa {

// With `verify`, a key's blocks are hashed too, and "damaged_blocks" lists those that fail.
Json file_info(const fs::path& path, bool verify);
std::string format_info(const Json& info);

}  // namespace pqrsa
