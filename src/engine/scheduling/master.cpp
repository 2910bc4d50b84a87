#include "engine/scheduling/master.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "engine/scheduling/job_status.h"
#include "storage/run/settings.h"

namespace pqrsa {
namespace {

// A review looks at every rank, so a large job has fewer.
constexpr double kReviewSeconds = 0.25;
constexpr double kReviewedRanksPerSecond = 2000;
constexpr double kSavingMargin = 1.5;    // Before the time limit, in the time that saving should take.
constexpr double kLateRankTimeout = 10;  // In hang times, for ranks that the job cannot do without.
constexpr double kLingerSeconds = 60;    // A reservation that ends this soon is waited out.
constexpr double kLeastTopLookSeconds = 0.05, kTopLooksPerVisibility = 4;

// The second says that another job would take leaves, and the third that the large-memory node has the top.
constexpr const char* kTopLease = "the top";
constexpr const char* kHelpLease = "help";
constexpr const char* kBigNodeLease = "the large-memory node";

}  // namespace

Master::Master(const Job& job, Catalog& catalog, u64 ranks, MasterOptions options, MasterHooks hooks)
    : job_(job),
      catalog_(catalog),
      options_(options),
      hooks_(std::move(hooks)),
      workers_(ranks),
      values_(catalog, options.visibility_seconds, std::bind_front(&TileTable::forget, &tiles_)),
      scheduler_(values_, hooks_.leases, options.visibility_seconds),
      meters_(job.survey()) {}

void Master::set_time(double now) {
  const double gap = now - std::exchange(now_, now);
  idle_core_seconds_ += real(workers_.cores() - workers_.busy_cores()) * gap;
  if (gap < std::min(options_.lease_seconds, options_.hang_seconds) / 2) return;
  // The master itself was frozen. Its workers are not at fault, and other jobs may have moved on.
  for (u64 rank = 0; rank < workers_.size(); ++rank) workers_[rank].heard = now;
  last_busy_ = now;
  next_top_look_ = 0;
  if (gap >= options_.lease_seconds) replan();
}

void Master::receive(u64 rank, const WorkerMessage& news, double now) {
  set_time(now);
  WorkerState& state = workers_[rank];
  state.heard = now;
  switch (news.kind) {
    case WorkerMessage::kHello:
    case WorkerMessage::kUnfit:
      return greet(rank, news);
    case WorkerMessage::kFailed:
      return fail(rank, news.host.value(), news.failure.value());
    case WorkerMessage::kProgress:
      if (state.work_at_start && state.task)
        work_added_[state.task->stage] += news.work.value() - state.work_done;
      state.work_done = news.work.value();
      state.work_at_start = state.work_at_start.value_or(state.work_done);
      return;
    case WorkerMessage::kRecord:
      return record(rank, news.record.value());
    case WorkerMessage::kPulse:
      return;
    case WorkerMessage::kSignal:
      return stop(news.signal.value());
    case WorkerMessage::kBye:
      if (!std::exchange(state.left, true)) ++left_;
      return;
    default:
      return conclude(rank, news);
  }
}

void Master::record(u64 rank, TaskRecord timing) {
  workers_[rank].recorded_seconds += timing.wall_seconds;
  time_filesystem(timing);
  timing.rank = rank;
  timing.at = now_;
  timing.idle_core_seconds = idle_core_seconds_;
  try {
    hooks_.record(std::move(timing));
    if (const std::optional<Task>& task = workers_[rank].task; !task || is_progress(*task)) ++records_;
  } catch (const Error& error) {  // The shard is worth more than its timing.
    end(Ending::of(error));
  }
  hooks_.send(rank, {MasterMessage::kRecorded});
}

void Master::greet(u64 rank, const WorkerMessage& news) {
  ++answered_;
  has_newcomers_ = true;
  workers_[rank].answered = true;
  if (news.kind == WorkerMessage::kUnfit) {
    const std::string &host = news.host.value(), &problem = news.failure.value().message;
    say(fmt::format("{} (rank {}) gets no work: {}", host, rank, problem));
    if (options_.unattended) blame(host, problem);
    return;
  }
  const WorkerInfo& info = news.worker.value();
  workers_.join(rank, info);
  idle_core_seconds_ += real(info.threads) * now_;  // Starting up is idle time.
  hooks_.record(WorkerRecord{rank, info});
  if (barred_.contains(info.host)) {
    say(fmt::format("{} (rank {}) gets no work: it is barred, since {}", info.host, rank,
                    barred_.at(info.host)));
    workers_.bar(rank);
  }
  changed_ = true;
}

// Plans depend on the workers' memory, so they wait for every rank to answer, and change when one comes late
// or is barred.
void Master::begin() {
  has_newcomers_ = stalled_ = false;
  const Fleet fleet = workers_.fleet();
  if (fleet.empty() && workers_.any(std::mem_fn(&WorkerState::barred))) {
    return end({Status::kStorage, Next::kWork, "every node of this job is barred for a wrong result",
                fmt::format("resume on other nodes; to let one back, delete its file in the run's {}",
                            kBarredFolder)});
  }
  if (fleet.empty())
    return end({Status::kStorage, Next::kWork, "no rank passed its self-test",
                "try --kernel portable, or other nodes"});
  if (!has_held_) {
    const std::optional<Deaths> noted = Document::read<Deaths>(catalog_.note(kDeathsNote));
    follows_kill_ = noted.has_value();
    deaths_ = noted.value_or(Deaths());
    shares_ = job_.shares(fleet, deaths_.count >= kDeathsBeforeFiles);
  }
  for (u64 rank = 0; rank < workers_.size(); ++rank) {
    if (workers_[rank].info) workers_[rank].planned = shares_.applied_to(*workers_[rank].info);
  }
  if (!begun_)
    has_top_ = !job_.leaves_only && (hooks_.leases == nullptr || hooks_.leases->claim(kTopLease, now_));
  Fleet planned = shares_.applied_to(fleet);
  for (WorkerInfo& worker : planned) worker.is_helper = !has_top_;
  limits_ = job_.limits(planned);
  Node goal = job_.goal(planned);
  begun_ = true;
  if (has_top_) values_.set_limits(limits_, shares_.memory + shares_.disk != 0);
  if (has_top_ && is_big_job() && hooks_.leases != nullptr) hooks_.leases->claim(kBigNodeLease, now_);
  if (!has_top_ && !job_.partial) scheduler_.meet_another_job();
  scheduler_.replan(std::move(goal), limits_.product_bytes, has_top_);
  if (hooks_.run_progress != nullptr) hooks_.run_progress->weigh(planned);
  workers_.put_big_node_last();
  last_busy_ = now_;
  changed_ = true;
}

// A job asks for the top as it begins, and when it lacks other work. It loses it only if it was frozen for so
// long that another took it for dead.
void Master::look_at_top() {
  const bool lacks_work = !workers_.idle().empty() && scheduler_.walked() && !scheduler_.foreign().empty();
  if (hooks_.leases == nullptr || now_ < next_top_look_ || !(has_top_ || lacks_work)) return;
  next_top_look_ =
      now_ + std::max(kLeastTopLookSeconds, options_.visibility_seconds / kTopLooksPerVisibility);
  const bool had_top = std::exchange(has_top_, !job_.leaves_only && hooks_.leases->claim(kTopLease, now_));
  if (!has_top_ && !is_big_job()) hooks_.leases->claim(kHelpLease, now_);
  others_wait_ = has_top_ && hooks_.leases->held_by_another(kHelpLease, now_);
  if (others_wait_) scheduler_.meet_another_job();
  if (job_.is_finished && job_.is_finished())
    return end({Status::kStopped, Next::kWork, "another job has finished the run", ""});
  if (has_top_ == had_top) return;
  hooks_.leases->release(kHelpLease);
  for (u64 rank = 0; rank < workers_.size() && had_top; ++rank) {
    if (const std::optional<Task>& task = workers_[rank].task; task && (!task->is_leaf || task->holds))
      cancel(rank);
    lose_rank(rank);
  }
  begin();
}

void Master::replan() {
  if (!begun_ || ending_) return;
  scheduler_.replan();
  meters_ = job_.survey();
  changed_ = true;
}

void Master::conclude(u64 rank, const WorkerMessage& outcome) {
  close_exchanges();
  const WorkerState& state = workers_[rank];
  const Task task = workers_.end_task(rank);
  changed_ = true;
  if (outcome.kind == WorkerMessage::kDone || outcome.kind == WorkerMessage::kElsewhere) {
    // Messages and the publication itself lose no work.
    idle_core_seconds_ += real(state.info->threads) * (now_ - state.started - state.recorded_seconds);
  }
  const auto running = running_.find(task.name);
  if (running == running_.end() || !running->second.contains(rank)) {  // A duplicate that lost.
    for (const HeldShard& shard : outcome.made.value_or(std::vector<HeldShard>()))
      tiles_.forget(rank, {kShardGroup, shard.id, 1});
    return;
  }
  if (outcome.kind == WorkerMessage::kDone) {
    for (const u64 other : running->second) {
      if (other != rank) hooks_.send(other, {MasterMessage::kCancel});
    }
    running_.erase(running);
    troubles_.erase(task.name);
    if (hooks_.run_progress != nullptr) hooks_.run_progress->credit(task);
    Durations& durations = durations_[{task.stage, task.level}];
    durations = {durations.sum + now_ - state.started, durations.count + 1};
    work_added_[task.stage] += task.work - std::min(task.work, state.work_done);
    for (StageProgress& meter : meters_) meter.done += meter.stage == task.stage ? task.work : 0;
    tiles_.complete(rank, task);
    return take_results(task, outcome);
  }
  withdraw(rank, task);
  if (outcome.kind == WorkerMessage::kInterrupted) {  // Its checkpoint holds what it did.
    for (StageProgress& meter : meters_)
      meter.done += meter.stage == task.stage && ending_ ? state.work_done : 0;
  }
  if (outcome.kind == WorkerMessage::kElsewhere || outcome.kind == WorkerMessage::kWrong) {
    troubles_[task.name].avoid_host = state.info->host;
    troubles_[task.name].since = now_;
  }
  if (outcome.kind == WorkerMessage::kWrong ||
      (outcome.kind == WorkerMessage::kBadInput && !was_hasty(task, outcome.failure.value())))
    after_failure(rank, task, outcome);
}

bool Master::is_big_job() const {
  return workers_.any([](const WorkerState& state) { return state.info && state.info->big_only; });
}

// A job that is stopped in the large-memory node's work leaves the run waiting for that node.
void Master::stop(const std::string& cause) {
  leave_by_ = std::min(leave_by_, now_ + options_.grace_seconds);
  end({Status::kStopped, is_big_job() ? Next::kBigNode : Next::kWork, "stopped by " + cause, ""});
}

void Master::end(Ending ending) {
  if (ending_) {
    if (ending_->status == Status::kStopped && ending.status != Status::kStopped) ending_ = std::move(ending);
    return;
  }
  if (ending.status == Status::kStopped && (leaving_ || begin_leaving(ending))) return;
  if (has_held_ && (ending.status == Status::kDone || values_.unsaved_count() == 0))
    catalog_.set_note(kDeathsNote, "");
  ending_ = std::move(ending);
  for (u64 rank = 0; rank < workers_.size(); ++rank) hooks_.send(rank, {MasterMessage::kEnd});
}

void Master::step(double now) {
  set_time(now);
  invited_ = invited_.value_or(now);
  try {
    plan_and_dispatch();
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    if (waits_for_late_ranks(error.what())) return;
    if (!workers_.any(std::mem_fn(&WorkerState::hung))) throw;
    end({Status::kStopped, Next::kWork, std::string("without the ranks that are hung, ") + error.what(), ""});
  }
}

bool Master::waits_for_late_ranks(const std::string& problem) {
  stalled_ =
      answered_ < workers_.size() && now_ - invited_.value() < kLateRankTimeout * options_.hang_seconds;
  if (stalled_)
    say(fmt::format("waiting for the {} ranks that are not ready, since without them {}",
                    workers_.size() - answered_, problem));
  return stalled_;
}

bool Master::is_time_to_begin() const {
  const double waited = now_ - invited_.value();
  if (stalled_ && waited >= kLateRankTimeout * options_.hang_seconds) return true;
  return has_newcomers_ && (answered_ == workers_.size() ||
                            (waited > options_.hang_seconds && (begun_ || !workers_.idle().empty())));
}

void Master::plan_and_dispatch() {
  const double now = now_;
  if (now + kSavingMargin * seconds_to_save() >= options_.max_seconds && !leaving_ && !ending_) {
    stop("--max-time");
    leave_by_ = std::max(leave_by_, options_.max_seconds + options_.grace_seconds);
  }
  if (!ending_ && !leaving_ && is_time_to_begin()) {
    if (answered_ < workers_.size())
      say(fmt::format("going on with {} of {} ranks; the others join when they are ready", answered_,
                      workers_.size()));
    begin();
  }
  // What is spent would otherwise wait out its delay in every job that a full disk ends early.
  if (ending_ && ending_->status == Status::kStorage) values_.delete_spent();
  if (ending_ || !begun_ || stalled_) return;
  if (!leaving_) look_at_top();
  values_.advance_time(now);
  if (scheduler_.advance_time(now)) changed_ = true;
  const bool review = now >= next_review_;
  if (!std::exchange(changed_, false) && !review) return;
  if (review) {
    next_review_ = now + std::max(kReviewSeconds, real(workers_.size()) / kReviewedRanksPerSecond);
    cancel_overtaken();
    give_up_on_silent();
  }
  save();
  if (leaving_ || ending_) return;
  if ((job_.survey_often || scheduler_.shared()) && now >= next_survey_) {
    next_survey_ = now + std::max(kReviewSeconds, options_.visibility_seconds / 2);
    meters_ = job_.survey();
  }
  if (review && end_of_reservations() <= unix_seconds()) {
    say("the large-memory node has not come within big_node_wait; going on without it");
    scheduler_.replan();
  }
  dispatch_with_promises();
  if (scheduler_.done()) return end({});
  if (!workers_.working()) return wait_or_leave();
  last_busy_ = now;
  if (review) duplicate_stragglers();
}

double Master::end_of_reservations() const {
  double first = INFINITY;
  for (const Task& task : scheduler_.ready()) {
    if (task.reserved_until != 0) first = std::min(first, task.reserved_until);
  }
  return first;
}

// No task is running, and none can be handed out.
void Master::wait_or_leave() {
  if (!scheduler_.walked() && !workers_.idle().empty() && scheduler_.ready().empty())
    return void(changed_ = true);
  if (end_of_reservations() <= unix_seconds() + kLingerSeconds || (has_top_ && !may_overwrite())) return;
  if (workers_.any(std::mem_fn(&WorkerState::hung)) &&
      (workers_.idle().empty() || !scheduler_.ready().empty())) {
    return end({Status::kStopped, Next::kWork, "the ranks that could do the work that is left are hung", ""});
  }
  const std::list<Task>& foreign = scheduler_.foreign();
  const bool awaits_top = std::ranges::count(foreign, false, &Task::is_leaf) != 0;
  if (foreign.empty() || (is_big_job() && !awaits_top)) return end_for_want_of_workers();
  const bool reserved = awaits_top && hooks_.leases->held_by_another(kBigNodeLease, now_);
  if (now_ - last_busy_ < options_.idle_seconds) return;
  end({.status = Status::kStopped,
       .next = reserved ? Next::kBigNode : Next::kWork,
       .message = "other jobs hold all the work that can be done now",
       .idle = true});
}

void Master::end_for_want_of_workers() {
  const std::list<Task>& ready = scheduler_.ready();
  const bool big_job = is_big_job();
  CHECK(big_job || !ready.empty());
  if (!ready.empty() && waits_for_late_ranks("no rank can take " + ready.front().name)) return;
  const bool has_big = workers_.any([](const WorkerState& state) { return state.fit() && state.info->big; });
  for (const Task& task : ready) {
    if (task.place == Placement::kBigNode ? !has_big : task.place == Placement::kOrdinary && big_job)
      continue;
    if (workers_.any([&](const WorkerState& state) { return state.fit() && state.info->may_take(task); })) {
      return end({Status::kStopped, Next::kWork,
                  "neither the ranks nor the scratch space have room for " + task.name,
                  "resume with more ranks, --memory, --local or --scratch; finished work is kept"});
    }
    return end({Status::kStorage, Next::kWork,
                fmt::format("{} needs {} of memory, more than any worker has", task.name,
                            format_size(task.memory_bytes)),
                fmt::format("run the command again with --memory {}MiB or more; finished work is kept",
                            ample_rank_bytes(task.memory_bytes) / kMiB)});
  }
  if (big_job) return end({Status::kStopped, Next::kWork, "the work that is left is for ordinary nodes", ""});
  end({Status::kStopped, Next::kBigNode, "the work that is left is reserved for the large-memory node",
       fmt::format("resume there with --as-big-node, as bigmem.sbatch does; or resume here in {}, or with "
                   "--big-node-wait 0",
                   format_duration(end_of_reservations() - unix_seconds())),
       end_of_reservations()});
}

std::vector<StageProgress> Master::meters() const {
  std::vector<StageProgress> meters = meters_;
  for (StageProgress& meter : meters) {
    for (const auto& [name, ranks] : running_) {
      u64 furthest = 0;
      for (const u64 rank : ranks) {
        if (workers_[rank].task->stage == meter.stage)
          furthest = std::max(furthest, workers_[rank].work_done);
      }
      meter.done += furthest;
    }
    meter.done = ending_ && ending_->status == Status::kDone && !job_.partial
                     ? meter.total
                     : std::min(meter.done, meter.total);
  }
  return meters;
}

std::string Master::busy_stage() const {
  for (const auto& [name, ranks] : running_) {
    if (!ranks.empty()) return workers_[*ranks.begin()].task.value().stage;
  }
  return "";
}

u64 Master::work_added(const std::string& stage) const {
  const auto added = work_added_.find(stage);
  return added == work_added_.end() ? 0 : added->second;
}

}  // namespace pqrsa
