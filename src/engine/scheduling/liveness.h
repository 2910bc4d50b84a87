// Whether a job is alive, without trust in any node's clock: its status file must keep changing.
#pragma once

#include <cmath>
#include <map>

#include "engine/scheduling/job_status.h"

namespace pqrsa {

// For a job, which has the time to watch. Times are in seconds, on its own steady clock.
class JobWatch {
 public:
  JobWatch(fs::path run_dir, double lease_seconds)
      : run_dir_(std::move(run_dir)), lease_seconds_(lease_seconds) {}

  // True until the job is known to have ended, or its file has stood still for its lease since the first
  // call.
  bool is_alive(const std::string& job, double now);
  // Deletes the temporary files of jobs that are no longer alive.
  void remove_files_of_dead_jobs(double now);

 private:
  struct Watched {
    double beat = -1;  // Its age at its last sign of life, by its own clock.
    double changed = 0, looked = 0;
    bool alive = true;
  };

  fs::path run_dir_;
  double lease_seconds_;
  std::map<std::string, Watched> jobs_;
};

// For one question. A job that only the clocks call dead is watched for three of its beats, if those take at
// most `most_seconds`.
std::vector<JobStatus> living_jobs(const fs::path& run_dir, double most_seconds = INFINITY);

}  // namespace pqrsa
