// The sums of a run's timings, over all its jobs. docs/reports.md defines each figure.
#pragma once

#include "run/view.h"

namespace pqrsa {

// The object that `report --format json` prints.
Json sum_timings(const RunView& run);

}  // namespace pqrsa
