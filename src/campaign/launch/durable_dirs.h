// Where a run's durable directory is, when one config serves many runs, and where a submitted check has its
// run.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// The one that --durable or the config names. But the config's belongs to the first run that takes it, and
// any other submitted run, but a key's, has one of its own below it.
fs::path durable_for(const Invocation& invocation, const fs::path& run);

// Puts that in the invocation's settings. A submitted check or repair also gets its --run.
void choose_places(Invocation& invocation);

}  // namespace pqrsa
