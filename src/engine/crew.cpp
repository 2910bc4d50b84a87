#include "engine/crew.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace pqrsa {

bool Crew::any(const std::function<bool(const Seat&)>& test) const {
  return std::ranges::any_of(seats_, test);
}

Fleet Crew::fleet() const {
  Fleet fit;
  for (const Seat& seat : seats_) {
    if (seat.fit()) fit.push_back(*seat.info);
  }
  return fit;
}

void Crew::join(u64 rank, WorkerInfo info) {
  cores_ += info.threads;
  seats_[rank].planned = info;
  seats_[rank].info = std::move(info);
  idle_.push_back(rank);
}

void Crew::put_big_node_last() {
  idle_.sort([&](u64 a, u64 b) { return !seats_[a].info->big && seats_[b].info->big; });
}

std::list<u64>::const_iterator Crew::begin_task(std::list<u64>::const_iterator rank, Task task, double now) {
  Seat& seat = seats_[*rank];
  busy_cores_ += seat.info->threads;
  seat.task = std::move(task);
  seat.started = seat.heard = seat.looked = now;
  seat.recorded_seconds = 0;
  seat.work_at_start.reset();
  seat.work_done = 0;
  return idle_.erase(rank);
}

Task Crew::end_task(u64 rank) {
  Seat& seat = seats_[rank];
  CHECK(seat.task && seat.info);
  busy_cores_ -= seat.info->threads;
  if (std::exchange(seat.hung, false)) hung_cores_ -= seat.info->threads;
  if (!seat.barred) idle_.push_back(rank);
  if (const std::optional<u64> source = std::exchange(seat.source, {})) --seats_[*source].readers;
  return *std::exchange(seat.task, std::nullopt);
}

void Crew::mark_hung(u64 rank) {
  if (!std::exchange(seats_[rank].hung, true)) hung_cores_ += seats_[rank].info->threads;
}

void Crew::bar(u64 rank) {
  seats_[rank].barred = true;
  idle_.remove(rank);
}

}  // namespace pqrsa
