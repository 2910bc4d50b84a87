// The files that no output replaces, even with --force: seeds, either half of a key, and private keys in PEM
// or DER.
#pragma once

#include "storage/files/files.h"

namespace pqrsa {

// Whether two paths lead to one file or stream, or will once it exists.
bool is_same_file(const fs::path& a, const fs::path& b);

// Throws if the file at `out` is one by its own name or content.
void refuse_to_replace_key(const fs::path& out);
// Throws if `out` is this key file, its other half, or wherever they say that their seed is.
void refuse_to_replace_files_of(const fs::path& key, const fs::path& out);

}  // namespace pqrsa
