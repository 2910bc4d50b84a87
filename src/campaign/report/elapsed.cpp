#include "campaign/report/elapsed.h"

#include <algorithm>

namespace pqrsa {

Elapsed::Elapsed(const std::vector<CoreSpan>& tasks, const std::vector<CoreSpan>& jobs) {
  struct Change {
    double time, busy, held;
  };
  std::vector<Change> changes;
  for (const CoreSpan& task : tasks)
    changes.insert(changes.end(), {{task.start, task.cores, 0}, {task.end, -task.cores, 0}});
  for (const CoreSpan& job : jobs)
    changes.insert(changes.end(), {{job.start, 0, job.cores}, {job.end, 0, -job.cores}});
  std::ranges::sort(changes, {}, &Change::time);
  Mark mark;
  double busy = 0, held = 0;  // Whole numbers, so they come back to exactly zero.
  for (const Change& change : changes) {
    const double gap = change.time - mark.time;
    if (held > 0) job_seconds_ += gap;
    if (busy > 0) {
      mark.so_far.seconds += gap / busy;
      mark.so_far.held_core_seconds += gap * std::max(held, busy) / busy;
    }
    mark.time = change.time;
    marks_.push_back(mark);
    busy += change.busy;
    held += change.held;
  }
}

Elapsed::Share Elapsed::share_of(const CoreSpan& task) const {
  const auto at = [&](double time) {
    return std::ranges::lower_bound(marks_, time, {}, &Mark::time)->so_far;
  };
  const Share before = at(task.start), after = at(task.end);
  return {task.cores * (after.seconds - before.seconds),
          task.cores * (after.held_core_seconds - before.held_core_seconds)};
}

}  // namespace pqrsa
