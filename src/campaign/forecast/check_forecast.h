// `pqrsa plan --job check`: what `submit check --full` takes for a finished key.
#pragma once

#include "campaign/forecast/forecast.h"

namespace pqrsa {

// One set of rates for each class.
Forecast forecast_of_check(const Proposal& proposal, const std::vector<Rates>& rates);

}  // namespace pqrsa
