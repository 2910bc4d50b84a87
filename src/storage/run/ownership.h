// Who may have written a file. What no key vouches for rests on its owner and mode. Root counts as the user.
#pragma once

#include <sys/stat.h>

#include <optional>

#include "storage/files/files.h"

namespace pqrsa {

// One look, which may be stale. Nothing if the name is missing.
std::optional<struct stat> status_of(const fs::path& path, bool follow_link);

bool others_can_write(const fs::path& path);

// These throw if the file is another user's, or is a link that is. A missing file passes.
void require_owner(const fs::path& path);
void require_unwritable(const fs::path& path);  // By others.
void require_private(const fs::path& path);
// The first release left a key's manifest to the umask, and its user must vouch for it in any case.
void require_unwritable_manifest(const fs::path& path);
// Also throws if others can write in it, and that is not for this user to change.
void require_own_folder(const fs::path& path);

// Takes away every right of others.
void make_private(const fs::path& path);

// Copies a seed that only this user can have written, if there is one.
void copy_own_seed(const fs::path& from, const fs::path& to);

// Leaves nobody else able to write in the run or its durable directory, and throws if they hold what somebody
// else wrote, or a link that would lead a job's writes astray. Plans, leases, status files, part files and
// job scripts have no other guard.
void close_to_others(const fs::path& run_dir);

}  // namespace pqrsa
