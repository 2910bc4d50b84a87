// The small files by which the jobs of a run tell how they stand.
#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "base/record.h"
#include "engine/scheduling/task.h"
#include "storage/files/files.h"

namespace pqrsa {

// Why a job ended, and what its run needs next.

enum class Next { kWork, kBigNode, kStopped, kDone };

// It is written down as a word, which scripts read.
template <>
void json_nodes::write(Json& node, const Next& value);
template <>
void json_nodes::read(Next& value, const Json& node);

struct Ending {
  Status status = Status::kDone;
  Next next = Next::kDone;
  std::string message, hint;
  double waits_until = 0;   // For kBigNode: the Unix time after which ordinary workers may go on.
  bool unanswered = false;  // Some rank is frozen, so the others cannot leave in order.
  bool in_finish = false;   // All its tasks were done.
  bool idle = false;        // Other jobs hold all the work.

  static Ending of(const Error& error) { return {error.status(), Next::kWork, error.what(), error.hint()}; }
};

// The status file.

constexpr u64 kStatusFormat = 1;

struct JobStatus {
  u64 format = kStatusFormat;
  std::string id, host, process_namespace;
  std::string slurm_attempt;  // As slurm_attempt() gives it.
  i64 pid = 0;
  double started = 0, updated = 0;  // Unix time.
  double seconds = 0;               // Since it started, by a steady clock.
  double run_time =
      0;  // Goes on from the latest that it saw as it began, so it orders jobs whatever their clocks say.
  double file_time = 0;        // The Unix time that the filesystem gives its file. It is not written down.
  double beat_seconds = 0;     // How often it is written.
  double lease_seconds = 120;  // How long past a beat it counts as alive.
  bool running = true;
  bool idle = false;  // It left because other jobs held all the work.
  Next next = Next::kWork;
  double waits_until = 0;  // When the run stops waiting for the large-memory node.
  std::string error;
  std::optional<std::string> signal;  // Once it has ended, as decisive_signal() gave it.
  Status status = Status::kDone;
  u64 ranks = 0, cores = 0;
  std::optional<double> saved_seconds;  // The work of its first so many is on the shared filesystem.
  u64 records = 0;                      // Of work that is saved.
  u64 disk_bytes = 0;                   // Of the whole run, if this job has measured it.
  double disk_measured = 0;
  double idle_core_seconds = 0;
  std::vector<StageProgress> meters;
  std::string busy_stage;    // What it last worked on, where the meters cannot tell.
  double rate = 0;           // Of the current stage, in its unit a second.
  double share_done = -1;    // Of the whole run, by all its jobs; negative if unknown.
  double share_rate = 0;     // What this job adds to that in a second.
  double seconds_left = -1;  // Of the whole run; negative if unknown.

  // Sets seconds_left, for jobs that add this share in a second.
  void reckon(double all_rate) {
    seconds_left = all_rate > 0 && share_done >= 0 ? (1 - share_done) / all_rate : -1;
  }

  // The first stage that is not complete, or else the last.
  const StageProgress& current() const;

  // Empty outside Slurm.
  std::string slurm_id() const { return slurm_attempt.substr(0, slurm_attempt.find('.')); }

  // For certain: it has said so, or its process is gone from this node.
  bool has_ended() const;
  // At a glance, by its clock or the filesystem's. leases.h does without those.
  bool seems_alive() const;
};
PQRSA_PARTIAL_RECORD(JobStatus, (file_time), format, id, host, process_namespace, pid, started, updated,
                     seconds, beat_seconds, running, next, waits_until, error, ranks, cores,
                     idle_core_seconds, meters, rate, seconds_left, slurm_attempt, lease_seconds, idle,
                     status, records, saved_seconds, disk_bytes, disk_measured, share_done, share_rate,
                     busy_stage, run_time, signal)

// Sorts by starting time. Slurm's job ID would not do, since a requeued job keeps it.
std::string new_job_id();

// A status that cannot be written is not worth stopping for.
void post_job_status(const fs::path& run_dir, const JobStatus& status);

// Files that a crash has torn are passed over.
std::optional<JobStatus> read_job_status(const fs::path& run_dir, const std::string& job_id);
// Oldest first. The recent ones are all that live and the last few that ended, however long the run.
std::vector<JobStatus> read_job_statuses(const fs::path& run_dir);
std::vector<JobStatus> read_recent_statuses(const fs::path& run_dir);
u64 count_past_jobs(const fs::path& run_dir);

double latest_run_time(const std::vector<JobStatus>& jobs);
// By when each was last written.
void sort_by_last_sign(std::vector<JobStatus>& jobs);

// Of the jobs that do not seem alive, all but the last few.
void file_away_dead_jobs(const fs::path& run_dir, std::vector<JobStatus> recent);

// What all of a run's jobs must heed: that it was stopped, and which nodes are barred. Each is a file that
// holds its reason.

constexpr const char* kBarredFolder = "jobs/barred";
// slurm/class.sbatch writes here why a job ended before the program could say.
constexpr const char* kScriptFailureFile = "jobs/script-failure";

// The first reason stands.
void post_stop(const fs::path& run_dir, const std::string& reason);
void lift_stop(const fs::path& run_dir);
std::optional<std::string> stop_reason(const fs::path& run_dir);

void bar_host(const fs::path& run_dir, const std::string& host, const std::string& reason);
// With the reason for each.
std::map<std::string, std::string> barred_hosts(const fs::path& run_dir);

}  // namespace pqrsa
