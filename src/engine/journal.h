// What each job leaves in its run: a log of timings, and a small status file that it keeps current.
#pragma once

#include "engine/task.h"
#include "store/files.h"

namespace pqrsa {

constexpr u64 kJournalFormat = 1;

struct JobStatus {
  u64 format = kJournalFormat;
  std::string id, host, process_namespace;
  i64 pid = 0;
  double started = 0, updated = 0;  // Unix time.
  double seconds = 0;               // Since it started, by a steady clock.
  double beat_seconds = 0;          // How often it is written.
  bool running = true;
  std::string next = "work";
  double waits_until = 0;  // When the run stops waiting for the large-memory node.
  std::string error;
  u64 ranks = 0, cores = 0;
  double idle_core_seconds = 0;
  std::vector<Meter> meters;
  double rate = 0;           // Of the current stage, in its unit a second.
  double seconds_left = -1;  // Of the current stage; negative if unknown.

  // The first stage that is not complete, or else the last.
  const Meter& current() const;

  // Exact for a job on this node; elsewhere, by the age of the file.
  bool alive() const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobStatus, format, id, host, process_namespace, pid, started,
                                                updated, seconds, beat_seconds, running, next, waits_until,
                                                error, ranks, cores, idle_core_seconds, meters, rate,
                                                seconds_left)

// Sorts by starting time. Slurm's job ID would not do, since a requeued job keeps it.
std::string new_job_id();

class Journal {
 public:
  Journal(fs::path run_dir, std::string job_id);

  void record(const Json& record);

  // A status that cannot be written is not worth stopping for.
  void beat(const JobStatus& status) const;

 private:
  fs::path run_dir_;
  std::string job_id_;
  File timings_;
};

// Oldest first. Files and lines that a crash has torn are passed over.
std::vector<JobStatus> read_job_statuses(const fs::path& run_dir);
void read_timings(const fs::path& run_dir,
                  const std::function<void(const std::string& job, const Json&)>& visit);

// Deletes the temporary files of jobs that are no longer alive.
void remove_dead_temporaries(const fs::path& run_dir);

}  // namespace pqrsa
