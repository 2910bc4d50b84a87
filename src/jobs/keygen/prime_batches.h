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

}  // namespace pqrsa
