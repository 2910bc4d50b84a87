// The one step that brings a run of the first release to today's format, before a job works on it.
#pragma once

#include "storage/run/secret.h"

namespace pqrsa {

// What speaks for a run of the first release, which has no MAC.
enum class Adoption {
  kNone,
  kCommand,  // The caller has seen that the command restates what the run computes.
  kUser,     // `resume --adopt`.
};

inline bool needs_upgrade(const RunView& run) { return run.manifest().format != kRunFormat; }

// Gives such a run its MAC and its marks, or throws if nothing speaks for it. `restated` are the settings
// that the command gives.
void upgrade_run(const RunView& run, const RunTraits& source, Adoption adoption, StoredSettings restated);

// What such a run would do, and how to adopt it.
Error needs_adoption(const RunView& run);

}  // namespace pqrsa
