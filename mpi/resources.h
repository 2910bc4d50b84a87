// What the launcher has given a rank: its place among the others, its cores and its memory.
#pragma once

#include <optional>

#include "base/error.h"
#include "base/types.h"
#include "storage/files/local_disk.h"
#include "storage/run/settings.h"

namespace pqrsa {

// What a launcher's variables say of this process. None of it needs an MPI call.

// Its rank, or nothing if it was started alone. A command that is typed in a shell that srun started is
// alone, and so is one in a batch script, though both inherit some step's variables.
std::optional<u64> launched_rank();

// Whether it may have peers. A task can start MPI only once, so one that has none does not.
bool is_launched_with_others();

// How many tasks srun has started with it, itself included. One if srun did not start it.
u64 sruns_tasks();
// The same, as a launcher that speaks PMI counts them.
u64 pmis_ranks();

// How to launch ranks with the MPI of this build.
const char* srun_hint();

// The cores and memory that a rank has been given.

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
