#include "engine/scheduling/worker_table.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace pqrsa {

bool WorkerTable::any(const std::function<bool(const WorkerState&)>& test) const {
  return std::ranges::any_of(states_, test);
}

Fleet WorkerTable::fleet() const {
  Fleet fit;
  for (const WorkerState& state : states_) {
    if (state.fit()) fit.push_back(*state.info);
  }
  return fit;
}

void WorkerTable::join(u64 rank, WorkerInfo info) {
  cores_ += info.threads;
  states_[rank].planned = info;
  states_[rank].info = std::move(info);
  idle_.push_back(rank);
}

void WorkerTable::put_big_node_last() {
  idle_.sort([&](u64 a, u64 b) { return !states_[a].info->big && states_[b].info->big; });
}

std::list<u64>::const_iterator WorkerTable::begin_task(std::list<u64>::const_iterator rank, Task task,
                                                       double now) {
  WorkerState& state = states_[*rank];
  busy_cores_ += state.info->threads;
  state.task = std::move(task);
  state.started = state.heard = state.looked = now;
  state.recorded_seconds = 0;
  state.work_at_start.reset();
  state.work_done = 0;
  return idle_.erase(rank);
}

Task WorkerTable::end_task(u64 rank) {
  WorkerState& state = states_[rank];
  CHECK(state.task && state.info);
  busy_cores_ -= state.info->threads;
  if (std::exchange(state.hung, false)) hung_cores_ -= state.info->threads;
  if (!state.barred) idle_.push_back(rank);
  if (const std::optional<u64> source = std::exchange(state.source, {})) --states_[*source].readers;
  return *std::exchange(state.task, std::nullopt);
}

void WorkerTable::mark_hung(u64 rank) {
  if (!std::exchange(states_[rank].hung, true)) hung_cores_ += states_[rank].info->threads;
}

void WorkerTable::bar(u64 rank) {
  states_[rank].barred = true;
  idle_.remove(rank);
}

}  // namespace pqrsa
