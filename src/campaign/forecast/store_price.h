// What it costs and saves that a job's ranks hold its integers.
#pragma once

#include "campaign/forecast/price.h"

namespace pqrsa {

// The price of the proposal's graph, with its checkpoints.
Price price_with_store(const Proposal& proposal, const CostModel& model);

}  // namespace pqrsa
