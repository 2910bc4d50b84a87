// Only rank 0 can read a seed that comes through a pipe. It seals a copy for each other rank, under a key
// that the two agree on, so the seed is neither stored nor readable on the network.
#pragma once

#include "engine/messages.h"
#include "engine/transport.h"
#include "files/files.h"

namespace pqrsa {

// Rank 0, before it invites the others. It does nothing unless it has read such a seed.
void relay_piped_seed(Transport& transport, const fs::path& seed_file);

// Any other rank: takes the seed if it is offered, and returns the first order that is not about it.
Order first_order(Transport& transport, const fs::path& seed_file);

}  // namespace pqrsa
