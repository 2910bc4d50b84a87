// The files of an earlier key, in a folder that is to become a new key's run.
#pragma once

#include "storage/formats/key_file.h"

namespace pqrsa {

// Throws unless there are none, or they may make way: with `force`, for a key that is surely another. Its
// seed is or will be at `seed_file`.
void check_old_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file, bool force);

// Gives them other names in the same folder, where their seed may be, and says so. Nothing is deleted.
void set_old_key_aside(const fs::path& dir);

}  // namespace pqrsa
