// What the engine needs to know of a job, and what it offers to the job's tasks.
#pragma once

#include <map>

#include "engine/task.h"
#include "store/shard.h"

namespace pqrsa {

class TaskContext {
 public:
  virtual ~TaskContext() = default;

  // Tells the master how much of the task's work is done. Cheap, and safe from any one thread at a time.
  virtual void progress(u64 work_done) = 0;

  // Records the time since the task began, or since the last call, as useful. It returns once the record is
  // in the run's timings, so call it just before publishing: then no kill can leave a shard without its
  // record. A task that saves its work in parts gives "from" and "work" in `details`; a record supersedes
  // those of the same task that start at or after its "from".
  virtual void account(Json details = Json::object()) = 0;

  void publish(ShardWriter& shard, Json details = Json::object()) {
    account(std::move(details));
    shard.publish();
  }
};

// Thrown by a task that another host should do, if the job has one.
class BetterElsewhere : public Error {
 public:
  BetterElsewhere() : Error(Status::kStopped, "better done on another host") {}
};

// A shard that holds a wrong result, and the host that is known to have computed it.
class WrongShard : public BadShard {
 public:
  WrongShard(const std::string& shard, const std::string& problem, std::string host)
      : BadShard(shard, problem), host_(std::move(host)) {}
  const std::string& host() const { return host_; }

 private:
  std::string host_;
};

// The master sets this argument when a task must not throw BetterElsewhere.
constexpr const char* kStayArg = "stay";
// And this one when it must wait out the whole visibility delay for a file, whatever its folder's listing
// says.
constexpr const char* kPatientArg = "patient";

using Operation = std::function<void(const Task&, TaskContext&)>;
using Operations = std::map<std::string, Operation>;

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
  std::function<void()> vet;

  // On the master. None of these may read a shard, except `finish`.
  std::function<Node(const Fleet&)> goal;
  std::function<std::vector<Meter>()> survey;
  bool survey_often = false;       // For a job whose tasks do not add up to its meters.
  std::function<void()> finish;    // After the goal exists and the workers have stopped.
  bool delivers = false;           // `finish` is real work, so jobs take turns at it.
  bool partial = false;            // The goal is only part of the run, whose work folder stays.
  u64 scratch_bytes = UINT64_MAX;  // What the recipes may hold on disk at once.

  // On each worker.
  Operations operations;
};

}  // namespace pqrsa
