// Which of a campaign's places get jobs, and the sbatch commands for them. It asks Slurm nothing.
#pragma once

#include "campaign/slurm/campaign.h"

namespace pqrsa {

using Places = std::set<std::string>;

// The empty places of a stage, as far as max_jobs allows. The classes take turns. `taken` are the places
// that have jobs, and `barred` those that get none.
Words places_to_fill(const Campaign& campaign, Stage stage, const Places& taken,
                     const std::function<bool(const std::string&)>& barred);

// The places that stages after this one need, as far as they fit in the queue beside the `taken` ones.
Words places_to_reserve(const Campaign& campaign, Stage stage, const Places& taken);

// The places that one sbatch fills.
struct SbatchCall {
  Words places;
  bool array = false;
};
std::vector<SbatchCall> group_places(const Campaign& campaign, const Words& places);

// During the search for primes, no job asks for a range of nodes.
Words sbatch_command(const Campaign& campaign, const std::string& run_id, const SbatchCall& call, Stage stage,
                     const Words& options);

}  // namespace pqrsa
