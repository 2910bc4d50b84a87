#include "campaign/slurm/slurm.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "base/error.h"
#include "base/machine.h"

namespace pqrsa {
namespace {

// std::regex recurses on each character.
constexpr u64 kLongestLine = 2000;

bool matches(std::smatch& match, const std::string& line, const std::regex& pattern) {
  return line.size() <= kLongestLine && std::regex_match(line, match, pattern);
}

bool has_any(const std::string& text, const Words& parts) {
  return std::ranges::any_of(parts, [&](const auto& part) { return text.find(part) != std::string::npos; });
}

JobState state_of(const std::string& state, const std::string& reason) {
  static const std::set<std::string> kEnding{"COMPLETING", "COMPLETED", "CANCELLED", "FAILED",
                                             "TIMEOUT",    "PREEMPTED", "NODE_FAIL", "OUT_OF_MEMORY",
                                             "BOOT_FAIL",  "DEADLINE",  "REVOKED",   "STAGE_OUT"};
  if (kEnding.contains(state)) return JobState::kEnding;
  if (state.ends_with("_HOLD") || state == "SPECIAL_EXIT") return JobState::kStuck;
  if (state != "PENDING" && state != "EXPEDITING" && !state.starts_with("REQUEUE")) return JobState::kRunning;
  if (reason.starts_with("JobHeld")) return JobState::kHeld;
  return has_any(reason, {"held", "JobHold", "NeverSatisfied"}) ? JobState::kStuck : JobState::kPending;
}

constexpr int kMostTries = 3;

}  // namespace

Words ask_slurm(const std::string& cluster, Words command, double seconds) {
  if (!cluster.empty()) command.insert(command.begin() + 1, "--clusters=" + cluster);
  return run_command(command,
                     environment_without({"SQUEUE_", "SCANCEL_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS="}),
                     seconds, is_silence);
}

std::vector<QueuedJob> queued_jobs(const ClusterNames& clusters, std::optional<u64> user, double seconds) {
  static const std::regex kJob(R"(\s*(\d+(?:_\d+)?) (\S+) ([A-Z_]+) ([^|]*)\|(.*?)\s*)");
  // The default cluster may also be there by name. That answer comes later, and wins.
  std::map<std::pair<std::string, std::string>, QueuedJob> found;
  for (const std::string& cluster : clusters) {
    for (const std::string& line :
         ask_slurm(cluster,
                   {"squeue", "--noheader", "--all", "--array",
                    fmt::format("--user={}", user.value_or(getuid())), "--format=%i %K %T %r|%j"},
                   seconds)) {
      if (std::smatch job; matches(job, line, kJob))
        found[{job[1], job[5]}] = {job[1], job[2], job[5], cluster, state_of(job[3], job[4]), job[4]};
    }
  }
  std::vector<QueuedJob> jobs;
  jobs.reserve(found.size());
  for (const auto& entry : found) jobs.push_back(entry.second);
  return jobs;
}

QueuedJob submit_job(const Words& command, const Words& environment, double seconds) {
  static const std::regex kAnswer(
      R"(\s*(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\w[\w.-]*))?\s*)");
  const Words lines = run_command(command, environment, seconds);
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (std::smatch job; matches(job, *line, kAnswer)) return {.id = job[1], .cluster = job[2]};
  }
  throw Error(Status::kUsage, "sbatch named no job" + (lines.empty() ? "" : ": " + lines.back()),
              "see whether `sbatch --parsable` works here");
}

// Neither a failure nor a success of scancel says what has become of the jobs.
void cancel_jobs(std::vector<QueuedJob> jobs) {
  std::string failure;
  for (int tries = 0; !jobs.empty(); ++tries) {
    if (tries == kMostTries)
      throw Error(Status::kUsage, fmt::format("job {} is still in the queue{}", jobs[0].id, failure),
                  "try again when Slurm answers");
    std::map<std::string, Words> commands;
    ClusterNames clusters;
    for (const QueuedJob& job : jobs)
      commands.try_emplace(job.cluster, Words{"scancel", "--quiet"}).first->second.push_back(job.id);
    for (const auto& [cluster, command] : commands) {
      clusters.insert(cluster);
      try {
        ask_slurm(cluster, command);
      } catch (const Error& error) {
        failure = std::string(": ") + error.what();
      }
    }
    const std::vector<QueuedJob> left = queued_jobs(clusters);
    std::erase_if(jobs, [&](const QueuedJob& job) {
      return std::ranges::none_of(left, [&](const QueuedJob& other) {
        return other.id == job.id && other.cluster == job.cluster && other.state != JobState::kEnding;
      });
    });
  }
}

void release_job(const QueuedJob& job) { ask_slurm(job.cluster, {"scontrol", "release", job.id}); }

void postpone_job(const QueuedJob& job, double seconds, const std::string& excluded) {
  Words command{"scontrol", "update", "JobId=" + job.id,
                fmt::format("StartTime=now+{:.0f}", std::ceil(seconds))};
  if (!excluded.empty()) command.push_back("ExcNodeList=" + excluded);
  ask_slurm(job.cluster, command);
}

std::vector<SlurmNode> slurm_nodes(const std::string& clusters) {
  static const std::regex kNode(R"(\s*(\S+) ([^ *]+)(\*?) (\d{1,9})\+? (\d{1,12})\+? (\S+) (\S+))"
                                R"((?: (\d{1,9})(-(\d{1,9})|-\S+)?| \S+)?\s*)");
  static const std::set<std::string> kInUse{"idle", "mixed", "allocated", "completing"};
  std::vector<SlurmNode> nodes;
  for (const std::string& line :
       ask_slurm(clusters, {"sinfo", "--noheader", "--all", "--Node", "--format=%N %P %c %m %T %l %s"})) {
    if (std::smatch node; matches(node, line, kNode)) {
      nodes.push_back({node[1], node[2], node[3] == "*", kInUse.contains(node[6]), std::stoull(node[4]),
                       std::stoull(node[5]) * kMiB, slurm_seconds(node[7]).value_or(INFINITY)});
      // A job's size is given as 4, 1-4 or 1-infinite.
      if (node[8].matched) nodes.back().min_nodes = std::stoull(node[8]);
      if (node[10].matched || (node[8].matched && !node[9].matched))
        nodes.back().max_nodes = std::stoull(node[node[10].matched ? 10 : 8]);
    }
  }
  return nodes;
}

std::optional<double> slurm_seconds(const std::string& text) {
  static const std::regex kTime(R"(\s*(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d)\s*)");
  std::smatch time;
  if (!matches(time, text, kTime)) return std::nullopt;
  const auto part = [&](int i) { return std::stod("0" + time.str(i)); };
  return ((part(1) * 24 + part(2)) * 60 + part(3)) * 60 + part(4);
}

bool is_silence(const std::string& failure) {
  return has_any(failure, {"cannot run ", "timed out", "Unable to contact", "configuration source",
                           "configuration file", "talking to database", "slurm_load_", "Zero Bytes",
                           "Connection re", "ommunication connection failure"});
}

Words environment_for_jobs(const Words& also_kept) {
  // What a site sets for every job, unlike what Slurm and PMIx set for one.
  Words kept{"SLURM_CONF",         "SLURM_JWT=", "SLURM_MPI_TYPE=",     "SLURM_PMIX_DIRECT_CONN",
             "SLURM_PMIX_TIMEOUT", "PMIX_MCA_",  "PMIX_INSTALL_PREFIX="};
  kept.insert(kept.end(), also_kept.begin(), also_kept.end());
  Words dropped{"SLURM_",           "SLURMD_",   "SBATCH_", "SRUN_",       "PMIX_",        "PMI_",
                "OMPI_COMM_WORLD_", "MPI_LOCAL", "PALS_",   "PQRSA_HOST=", "PQRSA_TENDED="};
  // A folder that the site made for this job goes when the job does.
  if (const auto id = environment("SLURM_JOB_ID");
      id && environment("TMPDIR").value_or("").find(*id) != std::string::npos)
    dropped.emplace_back("TMPDIR=");
  return environment_without(dropped, kept);
}

}  // namespace pqrsa
