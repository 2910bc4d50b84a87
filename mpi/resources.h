// The cores and memory that a rank has been given.
#pragma once

#include <optional>

#include "base/error.h"
#include "storage/files/local_disk.h"
#include "storage/run/settings.h"

namespace pqrsa {

u64 wanted_threads(const Settings& settings);

bool on_big_node(const Settings& settings);

// This rank's threads and memory, where the user left them open. It has no more threads than fit that memory.
// Throws if that is too little for any.
Settings with_resources(Settings settings);
// Says so, if that has left it fewer threads than it could use.
void say_if_short_of_memory(const Settings& settings);

// For all of this node's ranks: the least of its RAM, the cgroup's limit and what Slurm granted.
u64 granted_memory_bytes();

// What is wrong, if this rank is bound to fewer CPUs than it could use.
std::optional<Error> binding_problem(const Settings& given);

// What this rank may keep on its node's own disk.
u64 local_share_bytes(const LocalDisk& disk, const Settings& settings);

}  // namespace pqrsa
