// Too little memory is refused before a run is made. A command that leaves the work to other nodes passes.
// The settings have this rank's threads and memory.
#pragma once

#include "campaign/forecast/proposal.h"
#include "storage/formats/key_file.h"

namespace pqrsa {

// For the products of a key's tree, or of a use of the key.
void require_memory_for(JobWork work, const KeyInfo& key, const Settings& settings);
// For a batch of the run's search.
void require_memory_to_search(const Manifest& manifest, const Settings& settings);
// For both.
void require_memory_for_key(const Manifest& manifest, const Settings& settings);

}  // namespace pqrsa
