// Whether a cluster has the memory, disk and files that a job needs.
#pragma once

#include "forecast/price.h"

namespace pqrsa {

// The job's price, with each peak as the filesystem sees it. Throws, with what to change, if the cluster
// cannot hold it. It needs no rates for that.
Price require_fit(const Proposal& proposal, const std::vector<Rates>& rates = {});

// Throws if that is more than the cluster's cap.
void require_affordable(const Proposal& proposal, double core_hours);

}  // namespace pqrsa
