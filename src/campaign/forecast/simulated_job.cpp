#include "campaign/forecast/simulated_job.h"

#include <algorithm>

namespace pqrsa {
namespace {

constexpr double kTickSeconds = 5;  // The master looks at the time at least so often.
constexpr u64 kMostIdleTicks = 1000;

}  // namespace

Error simulation_failed(const std::string& problem) {
  return {Status::kUsage, "in the simulation, " + problem,
          "give the job more nodes, memory, local disk or scratch space"};
}

SimulatedJob::SimulatedJob(SimulatedRun& run, const Job& job, SimulatedNodes nodes,
                           const MasterOptions& options)
    : run_(run),
      nodes_(std::move(nodes)),
      master_(job, run.catalog, nodes_.fleet.size(), options,
              {[this](u64 rank, const MasterMessage& order) { orders_.emplace_back(rank, order); },
               [](const TimingRecord&) {}}),
      ranks_(nodes_.fleet.size()) {
  for (u64 rank = 0; rank < ranks_.size(); ++rank) ranks_[rank].host = &hosts_[nodes_.fleet[rank].host];
}

std::optional<Ending> SimulatedJob::run(double most_seconds, u64 most_tasks) {
  tell([&] {
    for (u64 rank = 0; rank < ranks_.size(); ++rank)
      master_.receive(rank, {WorkerMessage::kHello, nodes_.fleet[rank]}, now_);
  });
  for (u64 idle_ticks = 0; !master_.ending() && now_ < most_seconds && ended_tasks_ < most_tasks;) {
    idle_ticks = busy_ == 0 ? idle_ticks + 1 : 0;
    if (idle_ticks > kMostIdleTicks) throw simulation_failed("nothing can run");
    const double tick = std::min(now_ + kTickSeconds, most_seconds);
    if (events_.empty() || std::get<0>(events_.top()) > tick) {
      pass_time(tick);
      if (now_ < most_seconds) tell([] {});
      continue;
    }
    const auto [at, rank, turn] = events_.top();
    events_.pop();
    pass_time(at);
    if (turn == ranks_[rank].turn) ranks_[rank].phase == Phase::kEnd ? conclude(rank) : advance(rank);
  }
  for (Rank& own : ranks_) stop_task(own);
  return master_.ending();
}

void SimulatedJob::pass_time(double until) {
  if (until <= now_) return;
  if (latest_ != nullptr)
    latest_->waits.idle += (until - now_) * real(ranks_.size() - busy_) / real(ranks_.size());
  now_ = until;
  run_.most_unsaved_seconds = std::max(run_.most_unsaved_seconds, now_ - master_.saved_seconds());
}

// The master takes a step after it.
void SimulatedJob::tell(const std::function<void()>& work) {
  pass_time(now_ + nodes_.timed([&] {
    work();
    master_.step(now_);
  }));
  run_.most_frontier = std::max(run_.most_frontier, master_.frontier_size());
  while (!orders_.empty()) {
    auto [rank, order] = std::move(orders_.front());
    orders_.pop_front();
    obey(rank, std::move(order));
  }
}

void SimulatedJob::obey(u64 rank, MasterMessage order) {
  Rank& own = ranks_[rank];
  for (const ParcelRange& range : order.spent.value_or(std::vector<ParcelRange>())) own.store.forget(range);
  // A task that is publishing goes on to its end.
  if (order.kind == MasterMessage::kCancel && own.task && own.phase != Phase::kEnd) {
    for (const HeldShard& shard : own.made) own.store.release({kShardGroup, shard.id});
    stop_task(own);
    tell([&] { master_.receive(rank, {WorkerMessage::kInterrupted}, now_); });
  }
  if (!order.task) return;
  const auto stage = std::ranges::find(run_.stages, order.task->stage, &SimulatedStage::stage);
  own.stage = latest_ =
      stage != run_.stages.end() ? &*stage : &run_.stages.emplace_back(SimulatedStage{order.task->stage});
  own.time = nodes_.time(*order.task, rank);
  own.task = std::move(order.task);
  own.record = {};
  own.phase = Phase::kSpill;
  ++busy_;
  advance(rank);
}

// What it has not yet waited is taken back.
void SimulatedJob::stop_task(Rank& own) {
  if (!own.task) return;
  if (own.until > now_) *own.wait -= (own.until - now_) / real(ranks_.size());
  own.task.reset();
  own.made.clear();
  own.spill_bytes = own.fetches = 0;
  ++own.turn;
  --busy_;
}

// Up to the end of the next phase that takes time.
void SimulatedJob::advance(u64 rank) {
  Rank& own = ranks_[rank];
  for (own.until = now_; own.until == now_ && own.phase != Phase::kEnd;) {
    if (own.spill_bytes != 0 || own.fetches != 0) {
      own.spill_bytes != 0 ? spill(own) : fetch(rank);
      continue;
    }
    switch (std::exchange(own.phase, static_cast<Phase>(static_cast<int>(own.phase) + 1))) {
      case Phase::kSpill:
        make_room(rank);
        break;
      case Phase::kFetch:
        begin_fetches(own);
        break;
      case Phase::kRead:
        own.stage->read_bytes += own.file_bytes;
        own.record.read_bytes = static_cast<u64>(own.file_bytes);
        use_filesystem(own, own.file_bytes);
        break;
      case Phase::kCompute:
        wait(own, &Waits::arithmetic, own.time.arithmetic);
        break;
      case Phase::kKeep:
        keep(rank);
        break;
      default:
        write(own);
    }
  }
  events_.emplace(own.until, rank, own.turn);
}

std::optional<WorkerMessage> SimulatedJob::missing_operand(const Task& task) const {
  for (const std::string& name : task.operands) {
    if (name.empty() || name == task.name || run_.catalog.has(name) ||
        std::ranges::binary_search(task.held, name, {}, &HeldShard::name))
      continue;
    return WorkerMessage{.kind = WorkerMessage::kBadInput, .failure = Failure::of(BadShard::missing(name))};
  }
  return std::nullopt;
}

void SimulatedJob::conclude(u64 rank) {
  Rank& own = ranks_[rank];
  const Task& task = own.task.value();
  std::optional<WorkerMessage> news = missing_operand(task);
  if (!news && nodes_.outcome) news = nodes_.outcome(task, rank);
  if (!news) {
    publish(own);
    news = {.kind = WorkerMessage::kDone, .made = task.holds ? std::optional(own.made) : std::nullopt};
  }
  ++own.stage->tasks;
  ++ended_tasks_;
  stop_task(own);
  tell([&] {
    if (news->kind == WorkerMessage::kDone)
      master_.receive(rank, {.kind = WorkerMessage::kRecord, .record = own.record}, now_);
    master_.receive(rank, *news, now_);
  });
}

}  // namespace pqrsa
