// The copy of a finished key.sec, and its fingerprint, in the run's durable directory.
#pragma once

#include "storage/files/files.h"

namespace pqrsa {

constexpr const char* kFingerprintFile = "key.fingerprint";

// `secret_key` is the run's own, under any name. It does nothing for a run without a durable directory, and
// never replaces another key. A failure is only a warning, since the key itself is made.
void keep_secret_key(const fs::path& run_dir, const fs::path& secret_key);

// Writes a private copy, whole or not at all, in place of whatever is at `to`.
void copy_secret_key(const fs::path& from, const fs::path& to);

}  // namespace pqrsa
