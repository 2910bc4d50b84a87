#include "engine/master.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"

namespace pqrsa {
namespace {

constexpr u64 kMostFailures = 4;        // Of one task for one reason, in one job.
constexpr double kStragglerFactor = 3;  // Times the mean of its kind.
constexpr double kReviewSeconds = 0.25;
constexpr double kLingerSeconds = 60;  // A reservation that ends this soon is waited out.

}  // namespace

Master::Master(const Job& job, Shelf& shelf, u64 ranks, MasterOptions options, MasterHooks hooks)
    : job_(job),
      shelf_(shelf),
      options_(options),
      hooks_(std::move(hooks)),
      seats_(ranks),
      meters_(job.survey()) {}

void Master::set_time(double now) {
  idle_core_seconds_ += real(cores_ - busy_cores_) * (now - now_);
  now_ = now;
}

void Master::receive(const Message& message, double now) {
  set_time(now);
  const Json& body = message.body;
  const std::string type = body.at("type");
  Seat& seat = seats_.at(message.from);
  if (type == "hello" || type == "unfit") {
    greet(message.from, body);
  } else if (type == "progress") {
    const u64 work = body.at("work");
    if (seat.work_at_start && seat.task) work_added_[seat.task->stage] += work - seat.work_done;
    seat.work_at_start = seat.work_at_start.value_or(work);
    seat.work_done = work;
  } else if (type == "record") {
    Json record = body.at("record");
    seat.recorded_seconds += record.at("wall_seconds").get<double>();
    record.update(
        {{"type", "task"}, {"rank", message.from}, {"at", now_}, {"idle_core_seconds", idle_core_seconds_}});
    try {
      hooks_.record(record);
    } catch (const Error& error) {  // The shard is worth more than its timing.
      end({error.status(), "work", error.what(), error.hint()});
    }
    hooks_.send(message.from, {{"type", "ack"}});
  } else if (type == "failed") {
    fail(message.from, body.at("host"), body.at("error"));
  } else if (type == "signal") {
    stop(body.at("signal"));
  } else if (type == "bye") {
    if (!std::exchange(seat.left, true)) ++left_;
  } else {
    conclude(message.from, type, body);
  }
}

void Master::greet(u64 rank, const Json& body) {
  ++answered_;
  if (body.contains("error")) {
    say(fmt::format("{} (rank {}) gets no work: {}", body.at("host").get<std::string>(), rank,
                    body.at("error").at("message").get<std::string>()));
    return;
  }
  const WorkerInfo& info = seats_[rank].info.emplace(body.at("worker"));
  cores_ += info.threads;
  idle_core_seconds_ += real(info.threads) * now_;  // Starting up is idle time.
  idle_.push_back(rank);
  hooks_.record({{"type", "worker"}, {"rank", rank}, {"worker", info}});
}

// Plans depend on the workers' memory, so they wait until every rank has answered.
void Master::begin() {
  Fleet fleet;
  for (const Seat& seat : seats_) {
    if (seat.info) fleet.push_back(*seat.info);
  }
  if (fleet.empty())
    return end(
        {Status::kRejected, "work", "no rank passed its self-test", "try --kernel portable, or other nodes"});
  scheduler_.emplace(shelf_, job_.goal(fleet), options_.visibility_seconds);
  // Ordinary workers come first, which leaves the large-memory node free for its own tasks.
  idle_.sort([&](u64 a, u64 b) { return !seats_[a].info->big && seats_[b].info->big; });
  changed_ = true;
}

void Master::conclude(u64 rank, const std::string& outcome, const Json& body) {
  Seat& seat = seats_[rank];
  CHECK(seat.task && seat.info);
  const Task task = *std::exchange(seat.task, std::nullopt);
  busy_cores_ -= seat.info->threads;
  idle_.push_back(rank);
  changed_ = true;
  if (outcome == "done" || outcome == "elsewhere") {  // Messages and the publication itself lose no work.
    idle_core_seconds_ += real(seat.info->threads) * (now_ - seat.started - seat.recorded_seconds);
  }
  const auto running = running_.find(task.name);
  if (running == running_.end() || running->second.erase(rank) == 0) return;  // A duplicate that lost.

  if (outcome == "done") {
    for (const u64 other : running->second) hooks_.send(other, {{"type", "cancel"}});
    running_.erase(running);
    troubles_.erase(task.name);
    Durations& durations = durations_[{task.stage, task.level}];
    durations = {durations.sum + now_ - seat.started, durations.count + 1};
    work_added_[task.stage] += task.work - seat.work_done;
    for (Meter& meter : meters_) meter.done += meter.stage == task.stage ? task.work : 0;
    return scheduler_->complete(task.name);
  }
  if (outcome == "interrupted") {  // Its checkpoint holds what it did.
    for (Meter& meter : meters_) meter.done += meter.stage == task.stage && ending_ ? seat.work_done : 0;
  }
  if (running->second.empty()) {
    running_.erase(running);
    scheduler_->give_back(task.name);
  }
  if (outcome == "elsewhere" || outcome == "wrong") {
    troubles_[task.name].avoid_host = seat.info->host;
    troubles_[task.name].since = now_;
  }
  if (outcome == "wrong") count_failure(rank, task, body.at("error"));
  if (outcome == "bad" && count_failure(rank, task, body.at("error"))) {
    const std::string name = body.at("name");
    if (!head_of(name).empty()) shelf_.set_aside(head_of(name));
    if (body.at("absent") == false) shelf_.set_aside(name);
    scheduler_->replan();
    meters_ = job_.survey();
  }
}

// Returns whether to try again.
bool Master::count_failure(u64 rank, const Task& task, const Json& error) {
  const std::string message = error.at("message");
  const std::string& host = seats_[rank].info->host;
  if (++troubles_[task.name].failures[message] == kMostFailures) {
    fail(rank, host, error);
    return false;
  }
  say(fmt::format("{} (rank {}): {}; computing it again", host, rank, message));
  return true;
}

void Master::fail(u64 rank, const std::string& host, const Json& error) {
  const std::string where = seats_.size() == 1 ? "" : fmt::format("{} (rank {}): ", host, rank);
  end({error.at("status"), "work", where + error.at("message").get<std::string>(), error.at("hint")});
}

bool Master::is_big_job() const {
  return std::ranges::any_of(seats_, [](const Seat& seat) { return seat.info && seat.info->big_only; });
}

// A job that is stopped in the large-memory node's work leaves the run waiting for that node.
void Master::stop(const std::string& cause) {
  if (!ending_) end({Status::kStopped, is_big_job() ? "big-node" : "work", "stopped by " + cause, ""});
}

void Master::end(Ending ending) {
  if (ending_) {
    if (ending_->status == Status::kStopped && ending.status != Status::kStopped) ending_ = std::move(ending);
    return;
  }
  ending_ = std::move(ending);
  for (u64 rank = 0; rank < seats_.size(); ++rank) hooks_.send(rank, {{"type", "end"}});
}

void Master::step(double now) {
  set_time(now);
  if (!ending_ && !scheduler_ && answered_ == seats_.size()) begin();
  // What is spent would otherwise wait out its delay in every job that a full disk ends early.
  if (ending_ && ending_->status == Status::kStorage && scheduler_) scheduler_->advance_time(INFINITY);
  if (ending_ || !scheduler_) return;
  scheduler_->advance_time(now);
  const bool review = now >= next_review_;
  if (!std::exchange(changed_, false) && !review) return;
  if (review) next_review_ = now + kReviewSeconds;
  if (job_.survey_often && now >= next_survey_) {
    next_survey_ = now + std::max(kReviewSeconds, options_.visibility_seconds / 2);
    meters_ = job_.survey();
  }
  if (review && end_of_reservations() <= unix_seconds()) {
    say("the large-memory node has not come within big_node_wait; going on without it");
    scheduler_->replan();
  }
  dispatch();
  if (scheduler_->done()) return end({});
  if (busy_cores_ == 0 && end_of_reservations() > unix_seconds() + kLingerSeconds)
    return end_for_want_of_workers();
  if (review) duplicate_stragglers();
}

double Master::end_of_reservations() const {
  double first = INFINITY;
  for (const Task& task : scheduler_->ready()) {
    if (task.reserved_until != 0) first = std::min(first, task.reserved_until);
  }
  return first;
}

void Master::dispatch() {
  for (auto rank = idle_.begin(); rank != idle_.end();) {
    if (scheduler_->ready().empty() && scheduler_->walked()) return;
    const WorkerInfo& worker = *seats_[*rank].info;
    std::optional<Task> task =
        scheduler_->take([&](const Task& ready) { return worker.may_take(ready) && !avoids(ready, worker); });
    if (!task) {
      ++rank;
      continue;
    }
    assign(*rank, std::move(*task));
    rank = idle_.erase(rank);
  }
}

// Another host is preferred, but a slow one is not waited for when there is nothing else to do.
bool Master::avoids(const Task& task, const WorkerInfo& worker) const {
  const auto trouble = troubles_.find(task.name);
  if (trouble == troubles_.end() || trouble->second.avoid_host != worker.host) return false;
  const bool overdue = scheduler_->walked() && now_ - trouble->second.since > options_.straggler_seconds;
  return !overdue && has_other_host(task, worker.host);
}

bool Master::has_other_host(const Task& task, const std::string& host) const {
  return std::ranges::any_of(seats_, [&](const Seat& seat) {
    return seat.info && seat.info->host != host && seat.info->may_take(task);
  });
}

void Master::assign(u64 rank, Task task) {
  Seat& seat = seats_[rank];
  if (troubles_.contains(task.name) || !has_other_host(task, seat.info->host)) task.args[kStayArg] = true;
  hooks_.send(rank, {{"type", "task"}, {"task", task}});
  running_[task.name].insert(rank);
  busy_cores_ += seat.info->threads;
  seat.task = std::move(task);
  seat.started = now_;
  seat.recorded_seconds = 0;
  seat.work_at_start.reset();
  seat.work_done = 0;
}

// An idle worker repeats a task that is taking far longer than its kind; the first to publish wins.
void Master::duplicate_stragglers() {
  for (const auto& [name, ranks] : running_) {
    if (idle_.empty()) return;
    const Seat& slow = seats_[*ranks.begin()];
    const auto kind = durations_.find({slow.task->stage, slow.task->level});
    if (ranks.size() > 1 || kind == durations_.end()) continue;
    const double usual = kind->second.sum / kind->second.count;
    if (now_ - slow.started < std::max(options_.straggler_seconds, kStragglerFactor * usual)) continue;
    const auto helper =
        std::ranges::find_if(idle_, [&](u64 rank) { return seats_[rank].info->may_take(*slow.task); });
    if (helper == idle_.end()) continue;
    Task task = *slow.task;
    task.args[kStayArg] = true;
    assign(*helper, std::move(task));
    idle_.erase(helper);
  }
}

void Master::end_for_want_of_workers() {
  const std::list<Task>& ready = scheduler_->ready();
  CHECK(!ready.empty());
  const bool big_job = is_big_job();
  const bool has_big =
      std::ranges::any_of(seats_, [](const Seat& seat) { return seat.info && seat.info->big; });
  for (const Task& task : ready) {
    if (task.place == Place::kBigNode ? !has_big : task.place == Place::kOrdinary && big_job) continue;
    return end({Status::kStorage, "work",
                fmt::format("{} needs {} of memory, more than any worker has", task.name,
                            format_size(task.memory_bytes)),
                "run the command again with more --memory; finished work is kept"});
  }
  if (big_job) return end({Status::kStopped, "work", "the work that is left is for ordinary nodes", ""});
  end({Status::kStopped, "big-node", "the work that is left is reserved for the large-memory node",
       fmt::format("resume there with --as-big-node, as bigmem.sbatch does; or resume here in {}, or with "
                   "--big-node-wait 0",
                   format_duration(end_of_reservations() - unix_seconds())),
       end_of_reservations()});
}

std::vector<Meter> Master::meters() const {
  std::vector<Meter> meters = meters_;
  for (Meter& meter : meters) {
    for (const auto& [name, ranks] : running_) {
      u64 furthest = 0;
      for (const u64 rank : ranks) {
        if (seats_[rank].task->stage == meter.stage) furthest = std::max(furthest, seats_[rank].work_done);
      }
      meter.done += furthest;
    }
    meter.done =
        ending_ && ending_->status == Status::kDone ? meter.total : std::min(meter.done, meter.total);
  }
  return meters;
}

u64 Master::work_added(const std::string& stage) const {
  const auto added = work_added_.find(stage);
  return added == work_added_.end() ? 0 : added->second;
}

}  // namespace pqrsa
