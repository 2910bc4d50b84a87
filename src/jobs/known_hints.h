// Hints that need no search: those in the run's own key.sec, and those of the run that `--from` names.
#pragma once

#include "jobs/job_setup.h"
#include "jobs/key_layout.h"

namespace pqrsa {

// The task that copies a batch's hints from there, if they are there.
std::optional<Task> adoption_task(const KeyLayout& layout, u64 batch);
void add_adoption_operation(Operations& operations, const JobSetup& setup, const Store& store,
                            const Secret& seed);

// How many primes a run has confirmed, from the first on and without a gap.
u64 leading_primes(const KeyLayout& layout);

}  // namespace pqrsa
