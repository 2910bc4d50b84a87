// What tasks take, as one number each, so that progress can weigh them against each other.
#pragma once

#include <map>

#include "engine/scheduling/task.h"

namespace pqrsa {

// In seconds of a typical core. Only their ratios are used, so nothing is measured: a job's own pace turns
// them into time.
struct EffortScale {
  u64 threads = 1;  // That wait while a task reads and writes.
  std::map<std::string_view, double> item_seconds;

  double of(const Cost& cost) const;
};

using EffortByStage = std::map<std::string, double>;

// Of all that it takes to make this node from nothing.
EffortByStage effort_of_graph(const Node& goal, const EffortScale& scale);

}  // namespace pqrsa
