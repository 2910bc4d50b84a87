// What the engine needs to know of a job, and what it offers to the job's tasks.
#pragma once

#include <map>

#include "engine/scheduling/task.h"
#include "storage/store/shard.h"

namespace pqrsa {

// A level of a tree that one task has multiplied along with others.
struct FusedLevel {
  u64 level = 0, products = 0;
  double wall_seconds = 0, cpu_seconds = 0, io_seconds = 0;
  u64 peak_bytes = 0;
};
PQRSA_RECORD(FusedLevel, level, products, wall_seconds, cpu_seconds, io_seconds, peak_bytes)

// What a task adds to its timing record, or says differently.
struct Details {
  std::optional<std::string> stage;
  std::optional<u64> level, from, work, products, tiles;
  std::optional<std::vector<FusedLevel>> fused;
  std::optional<std::vector<u64>> sieve_bounds_log2;
  std::optional<std::string> exchange;  // Which way a product's tiles went, and why.
};
PQRSA_RECORD(Details, stage, level, from, work, products, tiles, fused, sieve_bounds_log2, exchange)

class RankStore;

class TaskContext {
 public:
  virtual ~TaskContext() = default;

  // Tells the master how much of the task's work is done. Cheap, and safe from any one thread at a time.
  virtual void progress(u64 work_done) = 0;

  // Records the time since the task began, or since the last call, as useful. It returns once the record is
  // in the run's timings, so call it just before publishing: then no kill can leave a shard without its
  // record. A task that saves its work in parts gives "from" and "work" in `details`; a record supersedes
  // those of the same task that start at or after its "from".
  virtual void account(const Details& details) = 0;

  // What the rank holds.
  virtual RankStore& rank_store() = 0;

  void publish(ShardWriter& shard, const Details& details = {}) {
    account(details);
    shard.publish();
  }
};

// Thrown by a task that another host should do, if the job has one.
class BetterElsewhere : public Error {
 public:
  BetterElsewhere() : Error(Status::kStopped, "better done on another host") {}
};

using Operation = std::function<void(const Task&, TaskContext&)>;
using Operations = std::map<std::string, Operation>;

// Copies a shard that a rank holds to the shared filesystem.
struct SaveShard {
  static constexpr const char* kOperation = "save";
  std::string name;
  u64 limbs = 0;

  Cost cost() const { return {.read_limbs = limbs, .written_limbs = limbs}; }
  std::vector<std::string> operands() const { return {name}; }
  void run(const Store& store, const Task& /*task*/, TaskContext& context) const {
    context.publish(*copy_shard(store, name));
  }
};
PQRSA_PARTIAL_RECORD(SaveShard, (limbs), name)

// Lets workers do these kinds of step. Each one's run() is given the tools, the task and its context.
template <class... Steps, class... Tools>
void add_steps(Operations& operations, const Tools&... tools) {
  const auto add = [&]<class Step>(std::type_identity<Step>) {
    static_cast<void>(kListed<Step, &StepKinds::added>);
    operations[Step::kOperation] = [tools...](const Task& task, TaskContext& context) {
      task.step.as<Step>().run(tools..., task, context);
    };
  };
  (add(std::type_identity<Steps>()), ...);
}

// Makes each operation call `prelude` first.
inline void before_each(Operations& operations, const std::function<void()>& prelude) {
  for (auto& entry : operations) {
    entry.second = [prelude, operation = entry.second](const Task& task, TaskContext& context) {
      prelude();
      operation(task, context);
    };
  }
}

struct Job {
  // On rank 0, before any task, if it is set. Throws if the run's files cannot be built on.
  std::function<void()> precheck;

  // On the master. None of these may read a shard, except `finish`.
  std::function<Node(const Fleet&)> goal;
  std::function<std::vector<StageProgress>()> survey;
  bool survey_often = false;          // For a job whose tasks do not add up to its meters.
  std::function<void()> finish;       // After the goal exists and the workers have stopped.
  bool delivers = false;              // `finish` is real work, so jobs take turns at it.
  bool partial = false;               // The goal is only part of the run, whose work folder stays.
  bool leaves_only = false;           // It never takes the top.
  std::function<bool()> is_finished;  // By another job, which has then removed all that the goal is made of.

  // For a job that multiplies. The first is asked until the ranks hold something, and told whether the jobs
  // before have kept dying. `goal`, `outline` and the second get the fleet without those shares.
  std::function<StoreShares(const Fleet&, bool dying)> shares = [](const Fleet&, bool) {
    return StoreShares();
  };
  std::function<StoreLimits(const Fleet&)> limits = [](const Fleet&) { return StoreLimits(); };

  // For progress: the whole run's graph, made without looking at the run or changing it. A job with none is
  // as far as its meters, which weigh what they count.
  std::function<Node(const Fleet&)> outline;

  // On each worker.
  Operations operations;
};

}  // namespace pqrsa
