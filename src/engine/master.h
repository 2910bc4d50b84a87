// The master: hands tasks to the workers that come free, and decides what follows each outcome.
// It is driven by messages and the time alone, so tests can run it against simulated workers.
#pragma once

#include <map>
#include <set>

#include "engine/job.h"
#include "engine/scheduler.h"
#include "engine/transport.h"

namespace pqrsa {

struct MasterOptions {
  double visibility_seconds = 0;
  double straggler_seconds = 30;  // A task younger than this is never given to a second worker.
};

struct MasterHooks {
  std::function<void(u64 rank, const Json&)> send;
  std::function<void(const Json&)> record;  // Appends to the run's timings.
};

// Why a job ended, and what the run needs next: "work", "big-node" or "done".
struct Ending {
  Status status = Status::kDone;
  std::string next = "done";
  std::string message, hint;
  double waits_until = 0;   // For "big-node": the Unix time after which ordinary workers may go on.
  bool unanswered = false;  // Some rank is frozen, so the others cannot leave in order.
};

class Master {
 public:
  Master(const Job& job, Shelf& shelf, u64 ranks, MasterOptions options, MasterHooks hooks);

  // Times are seconds since the job began.
  void receive(const Message& message, double now);
  void step(double now);

  // Asks every worker to stop. The first ending stands, unless a later one is a failure.
  void end(Ending ending);
  void stop(const std::string& cause);

  const std::optional<Ending>& ending() const { return ending_; }
  bool all_left() const { return left_ == seats_.size(); }

  // The job's meters, with the work of running tasks counted as far as they have come.
  std::vector<Meter> meters() const;

  // Work that this job has added to a stage.
  u64 work_added(const std::string& stage) const;

  u64 cores() const { return cores_; }
  double idle_core_seconds() const { return idle_core_seconds_; }
  u64 frontier_size() const { return scheduler_ ? scheduler_->frontier_size() : 0; }

 private:
  struct Seat {
    std::optional<WorkerInfo> info;
    std::optional<Task> task;
    double started = 0, recorded_seconds = 0;
    std::optional<u64> work_at_start;
    u64 work_done = 0;
    bool left = false;
  };
  struct Trouble {
    std::map<std::string, u64> failures;  // By message.
    std::string avoid_host;
    double since = 0;
  };
  struct Durations {
    double sum = 0, count = 0;
  };

  void set_time(double now);
  void greet(u64 rank, const Json& body);
  void begin();
  void conclude(u64 rank, const std::string& outcome, const Json& body);
  bool count_failure(u64 rank, const Task& task, const Json& error);
  void fail(u64 rank, const std::string& host, const Json& error);
  bool is_big_job() const;
  void dispatch();
  bool avoids(const Task& task, const WorkerInfo& worker) const;
  bool has_other_host(const Task& task, const std::string& host) const;
  void assign(u64 rank, Task task);
  void duplicate_stragglers();
  double end_of_reservations() const;
  void end_for_want_of_workers();

  const Job& job_;
  Shelf& shelf_;
  MasterOptions options_;
  MasterHooks hooks_;
  std::vector<Seat> seats_;
  u64 answered_ = 0, left_ = 0;
  std::optional<Scheduler> scheduler_;
  std::list<u64> idle_;
  std::map<std::string, std::set<u64>> running_;  // The ranks at each task.
  std::map<std::string, Trouble> troubles_;
  std::map<std::pair<std::string, u64>, Durations> durations_;  // By stage and level.
  std::vector<Meter> meters_;
  std::map<std::string, u64> work_added_;
  std::optional<Ending> ending_;
  bool changed_ = false;
  double now_ = 0, next_review_ = 0, next_survey_ = 0;
  u64 cores_ = 0, busy_cores_ = 0;
  double idle_core_seconds_ = 0;
};

}  // namespace pqrsa
