// What the master does about tasks that fail, and workers that are wrong, slow or silent.
#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "engine/scheduling/master.h"

namespace pqrsa {
namespace {

constexpr u64 kMostFailures = 4;        // Of one task for one reason, in one job.
constexpr double kStragglerFactor = 3;  // Times the mean of its kind.

}  // namespace

void Master::after_failure(u64 rank, const Task& task, const WorkerMessage& outcome) {
  const Failure& failure = outcome.failure.value();
  const std::string host = workers_[rank].info->host;
  const FaultScope& scope = failure.scope;
  for (const std::string& name : scope.suspects) values_.remove(name);
  // An exchange starts again as a whole, and a lasting fault then meets another of its tasks. But each
  // operand that a rank has lost is a reason of its own.
  std::string reason = task.exchange ? "in its exchange" : failure.message;
  if (task.exchange && scope.rank && values_.is_held(failure.shard)) {
    const std::string head = head_of(failure.shard);
    reason = fmt::format("{} on {}", head.empty() ? failure.shard : head, *scope.rank);
  }
  if (++troubles_[task.exchange ? task.exchange->product : task.name].failures[reason] >= kMostFailures)
    return fail(rank, host, failure);
  say(fmt::format("{} (rank {}): {}; computing it again", host, rank, failure.message));
  if (outcome.kind == WorkerMessage::kWrong) return blame(host, failure.message);
  if (scope.rank) {
    workers_[*scope.rank].loses_shards = true;
    scope.silent ? lose_rank(*scope.rank) : values_.lose(failure.shard);
  } else {
    // If the integer that this task was making exists, it is another job's, which the failure does not touch.
    const std::string head = head_of(failure.shard);
    if (!head.empty() && head != task.name && head != head_of(task.name)) values_.set_aside(head);
    if (!failure.absent) values_.set_aside(failure.shard);
  }
  replan();
  if (!scope.culprit.empty()) blame(scope.culprit, failure.message);
}

// Tasks that read from it would only wait.
void Master::lose_rank(u64 rank) {
  values_.lose_rank(rank);
  for (u64 other = 0; other < workers_.size(); ++other) {
    if (workers_[other].task && workers_[other].task->hosts.contains(std::to_string(rank))) cancel(other);
  }
}

// Looking also brings this host's view of the shard up to date, for the new plan if it is really gone.
bool Master::was_hasty(const Task& task, const Failure& failure) {
  const std::string& name = failure.shard;
  if (options_.visibility_seconds == 0 || !failure.absent || name.empty() || failure.scope.rank) return false;
  const bool exists = catalog_.surely_has(name);
  if (failure.message != BadShard::missing(name).what() || task.awaits_visibility ||
      !(exists || values_.has_just_made(name)))
    return false;
  return listings_lag_ = true;
}

bool Master::must_await_visibility(const Task& task) const {
  const auto trouble = troubles_.find(task.name);
  const auto repeated = [](const auto& failure) { return failure.second >= kMostFailures / 2; };
  return listings_lag_ ||
         (trouble != troubles_.end() && std::ranges::any_of(trouble->second.failures, repeated));
}

void Master::fail(u64 rank, const std::string& host, const Failure& failure) {
  const std::string where = workers_.size() == 1 ? "" : fmt::format("{} (rank {}): ", host, rank);
  end({failure.status, Next::kWork, where + failure.message, failure.hint});
}

// Someone who runs a job by hand on one machine has no other to turn to, and every result is checked anyway.
void Master::blame(const std::string& host, const std::string& reason) {
  const bool has_other =
      workers_.any([&](const WorkerState& state) { return state.fit() && state.info->host != host; });
  if (barred_.contains(host) || (!has_other && !options_.unattended)) return;
  say(host + " gave a wrong result, and is barred from this run");
  if (hooks_.bar) hooks_.bar(host, reason);
  dismiss(host, reason);
}

void Master::dismiss(const std::string& host, const std::string& reason) {
  if (!barred_.emplace(host, reason).second) return;
  bool ours = false;
  for (u64 rank = 0; rank < workers_.size(); ++rank) {
    const WorkerState& state = workers_[rank];
    if (!state.info || state.info->host != host) continue;
    ours = true;
    workers_.bar(rank);
    cancel(rank);
    lose_rank(rank);
  }
  if (ours && begun_ && !ending_) begin();
}

// The task is ready again, unless another rank is at it. Returns whether it was this rank's.
bool Master::withdraw(u64 rank, const Task& task) {
  const auto running = running_.find(task.name);
  if (running == running_.end() || running->second.erase(rank) == 0) return false;
  tiles_.withdraw(rank, task);
  if (running->second.empty()) {
    running_.erase(running);
    if (!task.is_volatile()) values_.end_file(file_of(task), false);
    task.operation == SaveShard::kOperation ? values_.end_saving(file_of(task), false)
                                            : scheduler_.give_back(task.name);
  }
  changed_ = true;
  return true;
}

void Master::cancel(u64 rank) {
  if (workers_[rank].task && withdraw(rank, *workers_[rank].task))
    hooks_.send(rank, {MasterMessage::kCancel});
}

// Another host is preferred, but a slow one is not waited for when there is nothing else to do.
bool Master::avoids(const Task& task, const WorkerInfo& worker) const {
  const auto trouble = troubles_.find(task.name);
  if (trouble == troubles_.end() || trouble->second.avoid_host != worker.host) return false;
  const bool overdue = scheduler_.walked() && now_ - trouble->second.since > options_.straggler_seconds;
  return !overdue && has_other_host(task, worker.host);
}

bool Master::has_other_host(const Task& task, const std::string& host) const {
  return workers_.any([&](const WorkerState& state) {
    return state.fit() && state.info->host != host && state.info->may_take(task);
  });
}

// The task goes to the next free worker, of this job or another, and the plans are made again without the
// rank. If it wakes, it gets work again.
void Master::give_up_on_silent() {
  for (u64 rank = 0; rank < workers_.size(); ++rank) {
    const WorkerState& state = workers_[rank];
    if (!state.task || state.hung || now_ - state.heard < options_.hang_seconds) continue;
    workers_.mark_hung(rank);
    const bool was_its_own = withdraw(rank, *state.task);
    lose_rank(rank);
    has_newcomers_ = has_newcomers_ || (has_top_ && workers_.any(std::mem_fn(&WorkerState::fit)));
    replan();
    if (!was_its_own) continue;
    say(fmt::format("{} (rank {}) has hung for {}; {} goes to another worker", state.info->host, rank,
                    format_duration(now_ - state.heard), state.task->name));
  }
}

// Another job may be at the same leaf, or have used and deleted the input that one of ours waits for.
void Master::cancel_overtaken() {
  for (u64 rank = 0; rank < workers_.size() && scheduler_.shared(); ++rank) {
    WorkerState& state = workers_[rank];
    if (!state.task || !(state.task->is_foreign || (state.task->awaits_visibility && state.task->is_leaf)) ||
        now_ - state.looked < std::min(state.looked - state.started, options_.visibility_seconds / 4))
      continue;
    state.looked = now_;
    if (scheduler_.skip_if_made(state.task->name)) cancel(rank);
  }
}

// An idle worker repeats a task that is taking far longer than its kind, or than any should if it is the
// first of its kind. The first to end wins. A tile that a rank holds has no such race. A second try at
// a task whose input has gone would only fail, again and again.
void Master::duplicate_stragglers() {
  for (const auto& [name, ranks] : running_) {
    if (workers_.idle().empty()) return;
    const WorkerState& slow = workers_[*ranks.begin()];
    if (ranks.size() > 1 || slow.task->exchange || slow.task->is_foreign ||
        now_ - slow.started < options_.straggler_seconds)
      continue;
    const auto is_lost = [&](const HeldShard& input) { return !values_.is_held(input.name); };
    const bool has_failed = troubles_.contains(name) && !troubles_.at(name).failures.empty();
    if (has_failed || std::ranges::any_of(slow.task->held, is_lost)) continue;
    const auto kind = durations_.find({slow.task->stage, slow.task->level});
    const double usual =
        kind == durations_.end() ? options_.task_seconds : kind->second.sum / kind->second.count;
    if (now_ - slow.started < kStragglerFactor * usual) continue;
    const auto helper = std::ranges::find_if(workers_.idle(), [&](u64 rank) {
      return workers_[rank].info->may_take(*slow.task) && has_store_room(rank, *slow.task);
    });
    if (helper == workers_.idle().end()) continue;
    Task task = *slow.task;
    task.stays = true;
    assign(helper, std::move(task));
  }
}

}  // namespace pqrsa
