// The first stage of keygen: a batch of streams is searched by one task, and confirmed by another.
#pragma once

#include "engine/scheduling/job.h"
#include "jobs/job_setup.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

// The confirmed hints of the batches that hold these primes. None for a dummy key.
Nodes hint_nodes(const KeyLayout& layout, PrimeRange range);

// The memory that a task on a batch of this many needs. Zero if the program's own allowance covers it.
u64 search_task_bytes(u64 batch_primes);

// The meters of the two stages, from the shards that exist.
std::vector<StageProgress> survey_batches(const fs::path& run_dir, const KeyLayout& layout);

// The operations that the job has already will first free the memory that the search kept.
void add_batch_operations(Job& job, const JobSetup& setup, const KeyLayout& layout, const Store& store,
                          const Streams& streams);

// Hints that need no search: those in the run's own key.sec, and those of the run that `--from` names.

// The task that copies a batch's hints from there, if they are there.
std::optional<Task> adoption_task(const KeyLayout& layout, u64 batch);
void add_adoption_operation(Operations& operations, const JobSetup& setup, const Store& store,
                            const Secret& seed);

// The run that `--from` names, and its seed. Throws unless its MAC holds, or, for a run of the first release,
// unless nobody else can have written its manifest.
std::pair<RunView, RunSecret> open_parent(const fs::path& dir, const fs::path& seed_file);

// Throws unless a few hints of this batch lead to primes. The first release's manifest could have been
// changed to describe them wrongly, and the key would then have small factors.
void require_fitting_hints(const Store& store, const KeyLayout& layout, const Streams& streams, u64 batch);

// How many primes a run has confirmed, from the first on and without a gap.
u64 leading_primes(const KeyLayout& layout);

}  // namespace pqrsa
