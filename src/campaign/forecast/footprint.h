// Whether a cluster has the memory, disk and files that a job needs.
#pragma once

#include "campaign/forecast/price.h"
#include "campaign/forecast/proposal.h"
#include "storage/formats/key_file.h"

namespace pqrsa {

// The job's price, with each peak as the filesystem sees it. Throws, with what to change, if the cluster
// cannot hold it. It needs no rates for that. Only keygen uses the large-memory node where that is not
// faster.
Price require_fit(const Proposal& proposal, const std::vector<Rates>& rates = {});

// A job's time with the large-memory node and without it. Either is missing if the job cannot fit that way.
struct BigNodeChoice {
  bool used = false;
  std::optional<double> seconds_with, seconds_without;

  // Nothing if the cluster has no such node, or the job has no product for it.
  static std::optional<BigNodeChoice> of(const Proposal& proposal, const std::vector<Rates>& rates);
  // A sentence.
  std::string text(const std::string& job) const;
};
PQRSA_RECORD(BigNodeChoice, used, seconds_with, seconds_without)

// The fewest nodes with which the top's job still fits. It must fit with the most.
u64 least_top_nodes(Proposal proposal);

// Throws if that is more than the cluster's cap.
void require_affordable(const Proposal& proposal, double core_hours);

// Too little memory is refused before a run is made. A command that leaves the work to other nodes passes.
// The settings have this rank's threads and memory.

// For the products of a key's tree, or of a use of the key.
void require_memory_for(JobWork work, const KeyInfo& key, const Settings& settings);
// For a batch of the run's search.
void require_memory_to_search(const Manifest& manifest, const Settings& settings);
// For both.
void require_memory_for_key(const Manifest& manifest, const Settings& settings);

}  // namespace pqrsa
