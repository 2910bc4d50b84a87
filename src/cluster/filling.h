// Which of a campaign's places get jobs, and the sbatch commands for them. It asks Slurm nothing.
#pragma once

#include "cluster/campaign.h"

namespace pqrsa {

using Places = std::set<std::string>;

// The empty places of a stage, as far as max_jobs allows. The classes take turns. `taken` are the places
// that have jobs, and `barred` those that get none.
Words places_to_fill(const Campaign& campaign, Stage stage, const Places& taken,
                     const std::function<bool(const std::string&)>& barred);

// The places that stages after this one need, as far as they fit in the queue beside the `taken` ones.
Words places_to_reserve(const Campaign& campaign, Stage stage, const Places& taken);

struct Filling {
  const CampaignClass* nodes;
  Words command, places;
};
// `options` gives those of each class. While the run `searches` for primes, no job asks for a range.
std::vector<Filling> fillings_for(const Campaign& campaign, const fs::path& folder, const std::string& run_id,
                                  const Words& places, bool with_arrays, bool searches,
                                  const std::function<Words(const CampaignClass&)>& options);

}  // namespace pqrsa
