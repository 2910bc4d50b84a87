// Only rank 0 has the seeds that no file holds: one from a pipe, and a temporary run's. It seals a copy for
// each other rank. The key rests both on a key agreement and on a one-time pad, which passes through the
// run's folder. So neither a recording of MPI's traffic, even to a quantum computer, nor a copy of that
// folder opens it.
#pragma once

#include "engine/scheduling/messages.h"
#include "engine/scheduling/transport.h"
#include "storage/files/files.h"

namespace pqrsa {

// Rank 0, before it invites the others to this run. It does nothing unless it has such a seed, and other
// ranks.
void relay_unstored_seeds(Transport& transport, const fs::path& run_dir);

// Any other rank: takes the seeds if they are offered, and returns the first order that is not about them.
MasterMessage first_order(Transport& transport);

}  // namespace pqrsa
