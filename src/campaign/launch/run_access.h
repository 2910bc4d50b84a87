// How a command comes by a run that it may work on.
#pragma once

#include "campaign/launch/invocation.h"
#include "jobs/run_lifecycle.h"

namespace pqrsa {

// Whether there is a run, once what a purge took has been put back from its durable directory.
bool find_run(const fs::path& dir, const Settings& settings);

// The same, but under `submit` a purged run is only looked at. open_found_run then puts it back.
std::optional<RunView> look_for_run(const fs::path& dir, const Invocation& invocation);
RunView open_found_run(const fs::path& dir, const Invocation& invocation);

// Under `submit`, these throw what taking the run, or making it, would. They change nothing.
void examine_run(const RunView& run, const Invocation& invocation, Adoption adoption);
void examine_new_run(const fs::path& dir, const Manifest& manifest, const Settings& settings, bool submitted);

// For rank 0: authenticates the run, or adopts it, and closes it to other users.
TrustedRun take_run(const RunView& run, const Choices& choices, Adoption adoption);

// Where a run's durable directory is, when one config serves many runs, and where a submitted check has its
// run.

// The one that --durable or the config names. But the config's belongs to the first run that takes it, and
// any other submitted run, but a key's, has one of its own below it.
fs::path durable_for(const Invocation& invocation, const fs::path& run);

// Puts that in the invocation's settings. A submitted check or repair also gets its --run.
void choose_places(Invocation& invocation);

}  // namespace pqrsa
