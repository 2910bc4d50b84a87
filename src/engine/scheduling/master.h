// The master: hands tasks to the workers that come free, and decides what follows each outcome.
// It is driven by messages and the time alone, so tests can run it against simulated workers.
#pragma once

#include <cmath>
#include <map>
#include <set>

#include "engine/scheduling/job_status.h"
#include "engine/scheduling/messages.h"
#include "engine/scheduling/run_progress.h"
#include "engine/scheduling/scheduler.h"
#include "engine/scheduling/worker_table.h"

namespace pqrsa {

// docs/config.md describes the settings behind these.
struct MasterOptions {
  double visibility_seconds = 0;
  double straggler_seconds = 30;  // A task younger than this is never given to a second worker.
  double task_seconds = INFINITY;
  double hang_seconds = INFINITY;
  double lease_seconds = INFINITY;
  double idle_seconds = INFINITY;
  double checkpoint_seconds = INFINITY;
  double grace_seconds = INFINITY;  // For saving, after it is told to stop.
  double max_seconds = INFINITY;
  bool unattended = false;  // Other jobs will come, so even this one's only node may be barred.
};

struct MasterHooks {
  std::function<void(u64 rank, const MasterMessage&)> send;
  std::function<void(const TimingRecord&)> record;  // Appends to the run's timings.
  std::function<void(const std::string& host, const std::string& reason)> bar;  // Tells the other jobs.
  Leases* leases = nullptr;
  RunProgress* run_progress = nullptr;
};

// What the next job should know if this one is killed. The note is empty unless work is unsaved.
struct Deaths {
  // Jobs in a row that died with nothing saved, in overwriting a checkpoint, or with one overdue.
  u64 count = 0;
  // The last to die in overwriting one did so between these ages, in seconds.
  double overwriting_from = 0, overwriting_until = 0;
};
PQRSA_RECORD(Deaths, count, overwriting_from, overwriting_until)
constexpr const char* kDeathsNote = "work/deaths";
// After so many, every product is saved as it is made.
constexpr u64 kDeathsBeforeFiles = 2;

// A task that saves a shard is named for it.
constexpr std::string_view kSavingPrefix = "saving ";
inline std::string file_of(const Task& task) {
  return task.name.substr(task.operation == SaveShard::kOperation ? kSavingPrefix.size() : 0);
}

class Master {
 public:
  Master(const Job& job, Catalog& catalog, u64 ranks, MasterOptions options, MasterHooks hooks);

  // Times are seconds since the job began.
  void receive(u64 rank, const WorkerMessage& news, double now);
  void step(double now);

  // Asks every worker to stop. The first ending stands, unless a later one is a failure. A job that merely
  // stops saves its work first.
  void end(Ending ending);
  void stop(const std::string& cause);
  // Gives the host no more work.
  void dismiss(const std::string& host, const std::string& reason);
  // Looks again at which shards exist.
  void replan();

  const std::optional<Ending>& ending() const { return ending_; }
  bool all_left() const { return left_ == workers_.size(); }

  // The job's meters, with the work of running tasks counted as far as they have come.
  std::vector<StageProgress> meters() const;

  // Of one of the tasks that are running, or empty.
  std::string busy_stage() const;

  // Work that this job has added to a stage.
  u64 work_added(const std::string& stage) const;

  u64 cores() const { return workers_.cores(); }
  double saved_seconds() const { return saved_seconds_; }
  u64 checkpoints() const { return checkpoints_; }
  u64 records() const { return records_; }
  double idle_core_seconds() const { return idle_core_seconds_; }
  u64 frontier_size() const { return scheduler_.frontier_size(); }

 private:
  struct Trouble {
    std::map<std::string, u64> failures;  // By message.
    std::string avoid_host;
    double since = 0;
  };
  struct Promise {
    Task task;
    bool due = false;
  };
  struct Durations {
    double sum = 0, count = 0;
  };

  using IdleRank = std::list<u64>::const_iterator;

  void set_time(double now);
  void greet(u64 rank, const WorkerMessage& news);
  void record(u64 rank, TaskRecord timing);
  bool is_time_to_begin() const;
  void begin();
  void look_at_top();
  void plan_and_dispatch();
  bool waits_for_late_ranks(const std::string& problem);
  void conclude(u64 rank, const WorkerMessage& outcome);
  bool is_big_job() const;
  double end_of_reservations() const;
  void wait_or_leave();
  void end_for_want_of_workers();

  // In master_dispatch.cpp.
  void close_exchanges();
  void send_spent(u64 rank);
  bool suits(u64 rank, const Task& task) const;
  void dispatch();
  void dispatch_by(const std::function<std::optional<Task>(u64)>& take);
  IdleRank assign(IdleRank rank, Task task);
  void dispatch_with_promises();
  void keep_promises();
  std::optional<Document> promise(u64 rank, const Task& task);

  // In master_checkpoints.cpp.
  bool would_hold(u64 rank, const Task& task) const;
  bool has_file_room(u64 bytes) const;
  bool has_store_room(u64 rank, const Task& task) const;
  void place_results(u64 rank, Task& task);
  bool is_progress(const Task& task) const;
  void take_results(const Task& task, const WorkerMessage& outcome);
  void time_filesystem(const TaskRecord& timing);
  double seconds_to_save() const;
  bool is_checkpoint_due();
  bool begin_checkpoint(bool all);
  bool may_overwrite() const;
  void note_deaths(u64 count, bool overwriting = false);
  void secure(double seconds);
  void save();
  bool begin_leaving(const Ending& ending);

  // In master_faults.cpp.
  void lose_rank(u64 rank);
  void after_failure(u64 rank, const Task& task, const WorkerMessage& outcome);
  bool was_hasty(const Task& task, const Failure& failure);
  bool must_await_visibility(const Task& task) const;
  void fail(u64 rank, const std::string& host, const Failure& failure);
  void blame(const std::string& host, const std::string& reason);
  bool withdraw(u64 rank, const Task& task);
  void cancel(u64 rank);
  bool avoids(const Task& task, const WorkerInfo& worker) const;
  bool has_other_host(const Task& task, const std::string& host) const;
  void give_up_on_silent();
  void cancel_overtaken();
  void duplicate_stragglers();

  const Job& job_;
  Catalog& catalog_;
  MasterOptions options_;
  MasterHooks hooks_;
  WorkerTable workers_;
  TileTable tiles_{workers_};
  u64 answered_ = 0, left_ = 0, records_ = 0;
  ShardTable values_;
  Scheduler scheduler_;
  StoreShares shares_;
  StoreLimits limits_;
  bool begun_ = false, has_top_ = false;
  std::map<std::string, std::string> barred_;     // Hosts, and why.
  std::map<std::string, std::set<u64>> running_;  // The ranks at each task.
  std::map<std::string, Trouble> troubles_;
  std::map<u64, Promise> promises_;                             // By rank.
  std::map<std::pair<std::string, u64>, Durations> durations_;  // By stage and level.
  std::vector<StageProgress> meters_;
  std::map<std::string, u64> work_added_;
  std::optional<Ending> ending_, leaving_;  // The second waits for a checkpoint.
  double leave_by_ = INFINITY;

  Deaths deaths_;              // Of the jobs before this one.
  bool follows_kill_ = false;  // The last job left unsaved work, even if it had saved some.
  bool has_held_ = false, others_wait_ = false, wants_checkpoint_ = false, is_overdue_ = false;
  std::optional<double> saving_since_;
  u64 checkpoints_ = 0, saving_bytes_ = 0;
  double saved_seconds_ = 0, last_checkpoint_ = 0, saving_seconds_ = 0, saved_bytes_ = 0;
  double file_bytes_ = 0, file_seconds_ = 0;  // What tasks have read and written, and in what time.

  bool changed_ = false;
  bool has_newcomers_ = false;  // The plans were made without them.
  bool stalled_ = false;        // The ranks that have answered cannot go on by themselves.
  std::optional<double> invited_;
  bool listings_lag_ = false;  // A worker has missed a shard that exists, and its listing did not show it.
  double now_ = 0, next_review_ = 0, next_top_look_ = 0, next_survey_ = 0, last_busy_ = 0;
  double idle_core_seconds_ = 0;
};

}  // namespace pqrsa
