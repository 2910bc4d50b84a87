// A small file by which one job tells the next that something is so. Only a key's holder can make one.
#pragma once

#include "base/crypto.h"
#include "storage/files/files.h"

namespace pqrsa {

// A mark holds for one file name, and one claim.
void set_mark(const fs::path& path, const Secret& key, std::string_view claim = {});
bool has_mark(const fs::path& path, const Secret& key, std::string_view claim = {});

}  // namespace pqrsa
