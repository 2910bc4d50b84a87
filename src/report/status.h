// Where a run stands, from its manifest and its jobs' status files alone.
#pragma once

#include <map>

#include "engine/ending.h"
#include "engine/task.h"
#include "run/view.h"

namespace pqrsa {

// docs/reports.md defines each field.
struct RunStatus {
  std::string run, id, job, description;
  Document params;
  Next next = Next::kWork;
  std::string stage, progress;
  double share_done = 0, rate = 0;
  std::vector<Meter> stages;
  bool purged = false;
  std::map<std::string, std::string> barred_hosts;
  u64 jobs = 0, live_jobs = 0, live_cores = 0;
  std::optional<double> seconds_left;
  std::optional<u64> big_node_wait_seconds, disk_bytes;
  std::optional<std::string> durable, stop_reason, last_error;
};
PQRSA_RECORD(RunStatus, run, id, job, description, params, next, stage, progress, share_done, rate, stages,
             purged, barred_hosts, jobs, live_jobs, live_cores, seconds_left, big_node_wait_seconds,
             disk_bytes, durable, stop_reason, last_error)

RunStatus run_status(const RunView& run, bool with_disk = true);

// In status_text.cpp.
std::string format_status(const RunStatus& status, bool as_json);

}  // namespace pqrsa
