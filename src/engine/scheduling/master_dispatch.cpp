// Which rank gets which task.
#include "engine/scheduling/master.h"

namespace pqrsa {
namespace {

// More tasks than this wait for the disk and the link of the rank that they read.
constexpr u64 kMostReaders = 4;

}  // namespace

// What is still running for such a product is of no use, and how it ends is of no account.
void Master::close_exchanges() {
  for (const std::string& product : scheduler_.take_ended_exchanges()) {
    for (const u64 rank : tiles_.close(product)) {
      const std::optional<Task>& task = workers_[rank].task;
      if (task && task->exchange && task->exchange->product == product) cancel(rank);
      send_spent(rank);
    }
  }
}

void Master::send_spent(u64 rank) {
  if (std::vector<ParcelRange> spent = tiles_.take_spent(rank); !spent.empty())
    hooks_.send(rank, {.kind = MasterMessage::kForget, .spent = std::move(spent)});
}

bool Master::suits(u64 rank, const Task& task) const {
  const WorkerInfo& worker = *workers_[rank].info;
  return worker.may_take(task) && has_store_room(rank, task) && !avoids(task, worker);
}

void Master::dispatch_by(const std::function<std::optional<Task>(u64)>& take) {
  for (auto rank = workers_.idle().begin(); rank != workers_.idle().end();) {
    if (scheduler_.ready().empty() && scheduler_.walked() && scheduler_.foreign().empty()) return;
    std::optional<Task> task = take(*rank);
    if (!task) {
      ++rank;
      continue;
    }
    const std::optional<u64> home = task->exchange ? std::nullopt : values_.home_of(*task);
    const auto better = home ? std::ranges::find(workers_.idle(), *home) : rank;
    if (better == rank || better == workers_.idle().end() || !suits(*better, *task)) {
      rank = assign(rank, std::move(*task));
    } else {
      assign(better, std::move(*task));
    }
  }
}

// A task goes to the rank that holds most of its input. While other jobs wait for leaves, the top comes
// first. The job that has the top waits for no other, and repeats their leaves sooner than idle.
void Master::dispatch() {
  close_exchanges();
  const auto take_if = [&](Scheduler::Search search, const std::function<bool(u64, const Task&)>& wanted) {
    dispatch_by([&](u64 rank) {
      return scheduler_.take([&](const Task& task) { return wanted(rank, task) && suits(rank, task); },
                             search);
    });
  };
  const auto is_crowded = [&](const Task& task) {
    const std::optional<u64> source = values_.home_of(task);
    return source && workers_[*source].readers >= kMostReaders;
  };
  if (others_wait_ && has_held_)
    take_if(Scheduler::Search::kFar, [](u64, const Task& task) { return !task.is_leaf; });
  if (values_.holds_any()) {
    take_if(Scheduler::Search::kNone, [&](u64 rank, const Task& task) {
      return task.exchange ? !is_crowded(task) : values_.home_of(task) == rank;
    });
    take_if(Scheduler::Search::kFar, [&](u64, const Task& task) { return !is_crowded(task); });
  }
  take_if(Scheduler::Search::kFar, [](u64, const Task&) { return true; });
  if (!has_top_ || !scheduler_.walked()) return;
  dispatch_by([&](u64 rank) { return scheduler_.take_foreign(std::bind_front(&Master::suits, this, rank)); });
}

Master::IdleRank Master::assign(IdleRank rank, Task task) {
  task.next_step = promise(*rank, task);
  if (troubles_.contains(task.name) || !has_other_host(task, workers_[*rank].info->host)) task.stays = true;
  if (must_await_visibility(task)) task.awaits_visibility = true;
  tiles_.assign(*rank, task);
  place_results(*rank, task);
  if (const std::optional<u64> source = workers_[*rank].source = values_.home_of(task))
    ++workers_[*source].readers;
  send_spent(*rank);
  hooks_.send(*rank, {MasterMessage::kTask, task});
  running_[task.name].insert(*rank);
  return workers_.begin_task(rank, std::move(task), now_);
}

// A worker whose task looks ahead is promised the next such task. The scheduler counts that one as running,
// so no other rank or job takes it.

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
