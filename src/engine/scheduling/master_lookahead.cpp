// A worker whose task looks ahead is promised the next such task. The scheduler counts that one as running,
// so no other rank or job takes it.
#include "engine/scheduling/master.h"

namespace pqrsa {

std::optional<Document> Master::promise(u64 rank, const Task& task) {
  if (!task.looks_ahead) return std::nullopt;
  if (!promises_.contains(rank) && workers_.idle().size() == 1) {
    const auto may_follow = [&](const Task& ready) {
      return ready.looks_ahead && !troubles_.contains(ready.name) && workers_[rank].info->may_take(ready);
    };
    if (std::optional<Task> next = scheduler_.take(may_follow, Scheduler::Search::kOneMore))
      promises_.emplace(rank, Promise{std::move(*next)});
  }
  return promises_.contains(rank) ? std::optional(promises_.at(rank).task.step) : std::nullopt;
}

// One task that is ready may come first, so that such tasks do not pile up.
void Master::keep_promises() {
  for (auto rank = workers_.idle().begin(); rank != workers_.idle().end() && !promises_.empty();) {
    const auto own = promises_.find(*rank);
    const bool due = own != promises_.end() && has_store_room(*rank, own->second.task) &&
                     (std::exchange(own->second.due, true) || scheduler_.ready().empty());
    rank = due ? assign(rank, std::move(promises_.extract(own).mapped().task)) : std::next(rank);
  }
}

// A promise is broken rather than leave another rank idle.
void Master::dispatch_with_promises() {
  keep_promises();
  dispatch();
  keep_promises();
  if (promises_.empty() || workers_.idle().empty()) return;
  for (u64 idle = workers_.idle().size(); idle > 0 && !promises_.empty(); --idle)
    scheduler_.give_back(promises_.extract(promises_.begin()).mapped().task.name);
  dispatch();
}

}  // namespace pqrsa
