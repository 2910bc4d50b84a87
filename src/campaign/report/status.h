// Where a run stands, from its manifest and its jobs' status files alone.
#pragma once

#include <map>

#include "engine/scheduling/job_status.h"
#include "engine/scheduling/task.h"
#include "storage/run/manifest.h"

namespace pqrsa {

// What a finished run has left, as far as names and headers show.

constexpr const char* kUserKeysKind = "users' keys";

struct ResultFile {
  std::string kind, path;
  u64 bytes = 0;
  bool in_run = false;  // So a purge takes it.
  bool back_up = false;
};
PQRSA_RECORD(ResultFile, kind, path, bytes, in_run, back_up)

// Whether the run's key.pub and key.sec are both its own.
bool key_files_match(const RunView& run);

// Of the run's key, from key.pub or from the copy of key.sec. Nothing if neither is there.
std::optional<std::string> fingerprint_of_run(const RunView& run);

// Those that exist. The ones to back up are all that is needed to keep a key.
std::vector<ResultFile> result_files(const RunView& run);

// The status itself.

struct SlurmJob {
  std::string id, cluster, place, state, reason;
};
PQRSA_RECORD(SlurmJob, id, cluster, place, state, reason)

// docs/reports.md defines each field.
struct RunStatus {
  std::string run, id, job, description;
  Document params;
  Next next = Next::kWork;
  std::string stage, progress;
  double share_done = 0, rate = 0;
  std::vector<StageProgress> stages;
  bool purged = false;
  std::map<std::string, std::string> barred_hosts;
  u64 jobs = 0, live_jobs = 0, live_cores = 0;
  std::optional<double> seconds_left;
  std::optional<u64> big_node_wait_seconds, disk_bytes;
  std::optional<std::string> durable, stop_reason, last_error, fingerprint, verdict;
  std::optional<double> core_hours, forecast_core_hours;
  std::vector<ResultFile> files;

  // The cluster's part of the program sets these.
  bool submitted = false;
  std::optional<u64> max_core_hours;
  std::vector<SlurmJob> slurm_jobs;
  std::optional<std::string> slurm_error, after;
  std::optional<double> projected_core_hours;
};
PQRSA_RECORD(RunStatus, run, id, job, description, params, next, stage, progress, share_done, rate, stages,
             purged, barred_hosts, jobs, live_jobs, live_cores, seconds_left, big_node_wait_seconds,
             disk_bytes, durable, stop_reason, last_error, fingerprint, core_hours, forecast_core_hours,
             files, submitted, max_core_hours, slurm_jobs, slurm_error, after, projected_core_hours, verdict)

// Without `in_full`, it leaves out the disk, the cost and the results.
RunStatus run_status(const RunView& run, bool in_full = true);

// In status_text.cpp. Several runs get the total of their core-hours.
std::string format_statuses(const std::vector<RunStatus>& runs, bool as_json);

}  // namespace pqrsa
