// `pqrsa plan`: a forecast of each stage of a job on a described cluster.
#pragma once

#include "cluster/cost_model.h"

namespace pqrsa {

// What `plan --json` prints.
Json forecast(const Proposal& proposal, const Footprint& footprint, const std::vector<Rates>& rates);
std::string format_forecast(const Json& plan);

}  // namespace pqrsa
