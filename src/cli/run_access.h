// How a command comes by a run that it may work on.
#pragma once

#include "cli/options.h"
#include "run/trusted.h"

namespace pqrsa {

// What speaks for a run of the first release, which has no MAC.
enum class Voucher {
  kNone,
  kCommand,  // The caller has seen that the command restates what the run computes.
  kUser,     // `resume --adopt`.
};

// Whether there is a run, once what a purge took has been put back from its durable directory.
bool find_run(const fs::path& dir, const Settings& settings);

// Makes the run, unless another job has just made one there.
void create_run(const fs::path& dir, const Manifest& manifest, const Settings& settings);

// For rank 0: authenticates the run, or adopts it, and closes it to other users.
TrustedRun take_run(const RunView& run, const Given& given, Voucher voucher);

// What is given, over what the run remembers.
Settings settings_for(const RunView& run, const Given& given);

}  // namespace pqrsa
