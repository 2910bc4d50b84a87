// Running Slurm's commands.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/types.h"

namespace pqrsa {

// Running another program. No shell stands between, so every word reaches it as it is.

using Words = std::vector<std::string>;

// Returns the lines that the command printed. Throws if it failed, had to be killed after `seconds`, or
// printed a line on stderr that `shows_failure`.
Words run_command(const Words& command, const Words& environment, double seconds,
                  bool (*shows_failure)(const std::string&) = nullptr);

// This process's variables, as NAME=VALUE, without those that begin with one of `dropped` and none of `kept`.
Words environment_without(const Words& dropped, const Words& kept = {});

Words split_at(char separator, const std::string& text);
Words split_at_spaces(const std::string& text);

// Slurm's commands, and their answers as sites give them: among a wrapper's notices, and from several
// clusters. A cluster's name is empty for the one that Slurm takes by default.

using ClusterNames = std::set<std::string>;

constexpr double kSlurmTimeoutSeconds = 120;

enum class JobState {
  kRunning,
  kPending,
  kHeld,    // By a person, or by `sbatch --hold`.
  kStuck,   // Held by Slurm, after a failed launch or a requeue.
  kEnding,  // A requeued job is in this state too, for a while.
};

struct QueuedJob {
  std::string id;     // Such as 17, or 17_4 in an array.
  std::string index;  // In its array.
  std::string name, cluster;
  JobState state = JobState::kPending;
  std::string reason;  // Slurm's, for a wait.
  std::string place;   // In its run's campaign.

  bool is_held() const { return state == JobState::kHeld || state == JobState::kStuck; }
  bool waits() const { return state != JobState::kRunning && state != JobState::kEnding; }
};

// Runs any command but sbatch, out of reach of the variables that users set for it. One that says that Slurm
// did not answer has failed, whatever its status.
Words ask_slurm(const std::string& cluster, Words command, double seconds = kSlurmTimeoutSeconds);

// This user's jobs, unless another is named.
std::vector<QueuedJob> queued_jobs(const ClusterNames& clusters, std::optional<u64> user = std::nullopt,
                                   double seconds = kSlurmTimeoutSeconds);

// `command` has --parsable. Of the job, only the ID and the cluster are filled in. One that throws may still
// have queued it.
QueuedJob submit_job(const Words& command, const Words& environment, double seconds);
// Throws unless they are seen to have gone.
void cancel_jobs(std::vector<QueuedJob> jobs);
void release_job(const QueuedJob& job);
// The job begins no sooner than this, and on none of the `excluded` nodes, if that list is not empty.
void postpone_job(const QueuedJob& job, double seconds, const std::string& excluded);

// A node as a member of one partition.
struct SlurmNode {
  std::string name, partition;
  bool by_default = false, available = false;
  u64 cpus = 0, memory_bytes = 0;
  // The partition's limits on a job.
  double limit_seconds = 0;
  u64 min_nodes = 1, max_nodes = UINT64_MAX;
};
std::vector<SlurmNode> slurm_nodes(const std::string& clusters);

// From [days-][hours:]minutes:seconds.
std::optional<double> slurm_seconds(const std::string& text);

// Whether a command's failure says only that Slurm could not be asked.
bool is_silence(const std::string& failure);

// This process's environment, without what would give a new job this one's shape, or override its script.
Words environment_for_jobs(const Words& also_kept = {});

}  // namespace pqrsa
