// A run's secret, from which its shards' keys and its manifest's MAC come, and where its seed lies.
#pragma once

#include "storage/run/manifest.h"

namespace pqrsa {

// What a run's kind says of it: where it gets its secret, beyond the run itself, and what it writes.
struct RunTraits {
  fs::path seed_file;  // As the user named it, or empty.
  // If the job uses one. The seed is then that key's, and the run has one of its own too.
  fs::path secret_key;
  bool makes_key = false;  // Such a run is kept for good, with its seed. Any other leaves only its outputs.
  bool dummy = false;      // The seed guards nothing.
  std::vector<std::string> outputs;
};

struct RunSecret {
  Secret secret;
  fs::path seed_file;  // Where the run's own seed was found.

  // Reads the seed. Throws unless it is the run's, and unless it bears out the manifest's MAC, if there is
  // one.
  static RunSecret of(const RunView& run, const RunTraits& source);
  static RunSecret from(const Secret& seed, const fs::path& seed_file, const RunTraits& source);
};

// What a run's shards and random values come from. Where no key's seed guards those, run.seed is not enough,
// since it may lie in a directory that is backed up. They also rest on a seed that goes when the shards do,
// and which this makes if it is not there.
Secret work_secret(const RunView& run, const Secret& secret);

// Where a run's own seed may be, in the order in which it is looked for.
std::vector<fs::path> seed_places(const RunView& run, bool makes_key);

// A new run's random seed lies here until the run exists, so that no run finds another's in its place.
fs::path run_seed_draft(const fs::path& run_dir, const std::string& run_id);
void name_run_seed(const RunView& run);

// Where a run looks first for its seed. A key's is kept, and any other goes when the run ends.
fs::path own_seed_file(const fs::path& run_dir, bool makes_key);
// Where a new key's seed is, or is written.
fs::path new_key_seed_file(const fs::path& run_dir, const fs::path& named, const fs::path& durable_dir);

// Both throw if a purge of the run would take a key's seed. The first is for a seed that keygen would write
// of its own accord, and takes a shared filesystem outside the user's home for scratch. A submitted run is
// always taken to lie on scratch, and its jobs cannot read a pipe either.
void check_default_seed(const fs::path& run_dir, const fs::path& seed_file);
void check_seed_for_submit(const fs::path& run_dir, bool is_key_run, const fs::path& named,
                           const fs::path& durable_dir);

}  // namespace pqrsa
