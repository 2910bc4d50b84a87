// Slurm's commands. No shell stands between, so every word reaches them as it is.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace pqrsa {

using Words = std::vector<std::string>;

// Returns what the command printed, and throws if it failed. An empty `environment` stands for this
// process's.
std::string run_command(const Words& command, const Words& environment = {});

struct QueuedJob {
  std::string id;     // Such as 17, or 17_4 in an array.
  std::string index;  // In its array.
  std::string name;
  bool pending = false;
  bool launch_failed = false;  // Slurm holds such a job until it is released.
};

// This user's jobs, but for those that have ended and are being cleaned up.
std::vector<QueuedJob> queued_jobs();
void cancel_jobs(const Words& ids);
std::set<std::string> slurm_nodes();

// The ID that queued_jobs gives the job that this process runs in.
std::string own_job_id();
// This process's environment, without what would give a new job this one's shape, or override its script.
Words environment_for_jobs();

}  // namespace pqrsa
