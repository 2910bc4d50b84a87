#include "campaign/slurm/slurm.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iterator>
#include <map>
#include <regex>
#include <sstream>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "storage/files/files.h"

namespace pqrsa {
namespace {

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// A file in memory, which no output can fill as it could a pipe.
class Capture {
 public:
  Capture() : fd_(memfd_create("output", MFD_CLOEXEC)) {
    if (fd_ < 0) throw FileError("create", "a file in memory", errno);
  }
  Capture(const Capture&) = delete;
  ~Capture() { close(fd_); }

  int fd() const { return fd_; }
  Words lines() const {
    std::string text(static_cast<u64>(std::max<off_t>(0, lseek(fd_, 0, SEEK_END))), '\0');
    if (pread(fd_, text.data(), text.size(), 0) < 0) throw FileError("read", "a file in memory", errno);
    static const std::regex kDecoration(
        "\r|\x1b\\[[0-9;]{0,32}m");  // A notice's colour may end on the next line.
    return split_at('\n', std::regex_replace(text, kDecoration, ""));
  }

 private:
  int fd_;
};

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

Words run_command(const Words& command, const Words& environment, double seconds,
                  bool (*shows_failure)(const std::string&)) {
  const Capture out, errors;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.fd(), STDERR_FILENO);
  pid_t pid = 0;
  const int code = posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    throw Error(Status::kUsage,
                fmt::format("cannot run {}: {}", command[0], std::generic_category().message(code)),
                "run this where Slurm's commands are on PATH");
  }
  int status = 0;
  const double start = steady_seconds();
  while (waitpid(pid, &status, WNOHANG) == 0) {
    const double waited = steady_seconds() - start;
    if (waited > seconds) {
      kill(pid, SIGKILL);
      waitpid(pid, &status, 0);
      throw Error(Status::kUsage, fmt::format("{} timed out after {:.0f} s", command[0], seconds),
                  "try again when Slurm answers");
    }
    sleep_seconds(0.001 + waited / 20);
  }
  if (status == 0 && (shows_failure == nullptr || std::ranges::none_of(errors.lines(), shows_failure)))
    return out.lines();
  std::string message;
  for (const Capture* capture : {&errors, &out}) {  // A site's wrapper may give its reason on either.
    for (const std::string& line : capture->lines()) message += " " + line;
  }
  throw Error(Status::kUsage, fmt::format("{} failed:{}", command[0], message),
              "correct the cluster's description, or try again when Slurm answers");
}

Words environment_without(const Words& dropped, const Words& kept) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const auto begins = [&](const std::string& prefix) { return text.starts_with(prefix); };
    if (std::ranges::any_of(kept, begins) || std::ranges::none_of(dropped, begins))
      entries.emplace_back(text);
  }
  return entries;
}

Words split_at(char separator, const std::string& text) {
  Words parts;
  std::istringstream all(text);
  for (std::string part; std::getline(all, part, separator);) parts.push_back(part);
  return parts;
}

Words split_at_spaces(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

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
