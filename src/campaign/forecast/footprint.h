// Whether a cluster has the memory, disk and files that a job needs.
#pragma once

#include "campaign/forecast/price.h"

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

}  // namespace pqrsa
