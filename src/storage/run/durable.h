// The durable directory of a run holds what a purge of scratch must not take: the manifest, the hints, the
// timings, the jobs' files and any users' keys. The run reaches them through symbolic links.
#pragma once

#include "storage/files/files.h"

namespace pqrsa {

// Not run.json, or the directory would pass for the run, and fill with its scratch.
constexpr const char* kManifestCopy = "manifest.json";
constexpr const char* kRunPathFile = "run-path";

// Empty if the run has none.
fs::path durable_of(const fs::path& run_dir);
// Whether a run has been linked to this directory.
bool holds_run(const fs::path& durable_dir);
// Empty if that is not on record.
fs::path last_place_of_run(const fs::path& durable_dir);

// Throws whatever link_to_durable would refuse, and changes nothing. Neither the run nor the directory need
// exist. An empty `durable_dir` stands for the one that the run has, if any.
void check_durable(const fs::path& run_dir, const fs::path& durable_dir);
// The part of that which a reader needs: the directory is this run's, and no other's.
void check_durable_links(const fs::path& run_dir, const fs::path& durable_dir);

// Moves to `durable_dir` what belongs there, and puts back in the run whatever of its manifest and links is
// gone. One of the two must have a manifest. Returns whether anything had to be put back.
bool link_to_durable(const fs::path& run_dir, const fs::path& durable_dir);

// Whether there is a run, once what a purge took has been put back from its durable directory.
bool restore_run(const fs::path& run_dir, const fs::path& durable_dir);

// The same, for a run that may have been at another path. Throws if it is still there.
void restore_run_elsewhere(const fs::path& run_dir, const fs::path& durable_dir);

// Whether `path` is `folder` or lies below it, once links are followed.
bool is_within(const fs::path& path, const fs::path& folder);

// Whether it lies in any run, or in any durable directory, and so goes when that does.
bool lies_in_a_run(const fs::path& path);
bool lies_in_a_durable(const fs::path& path);

// The copy of a finished key.sec, and its fingerprint, in the run's durable directory.

constexpr const char* kFingerprintFile = "key.fingerprint";

// `secret_key` is the run's own, under any name. It does nothing for a run without a durable directory, and
// never replaces another key. A failure is only a warning, since the key itself is made.
void keep_secret_key(const fs::path& run_dir, const fs::path& secret_key);

// Writes a private copy, whole or not at all, in place of whatever is at `to`.
void copy_secret_key(const fs::path& from, const fs::path& to);

}  // namespace pqrsa
