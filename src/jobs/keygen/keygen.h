// Key generation: primes, their product tree, and the key files.
#pragma once

#include "engine/integers/graph.h"
#include "jobs/job_setup.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

Manifest keygen_manifest(const KeyParams& params, const Settings& settings);

// Both files of the key.
Node whole_key(const KeyLayout& layout, const Graph& graph);

Job keygen_job(const JobSetup& setup);

}  // namespace pqrsa
