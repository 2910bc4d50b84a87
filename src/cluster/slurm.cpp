#include "cluster/slurm.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/machine.h"
#include "store/files.h"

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
  std::string text() const {
    std::string all = read_text(fmt::format("/proc/self/fd/{}", fd_), kGiB);
    return all.erase(all.find_last_not_of('\n') + 1);
  }

 private:
  int fd_;
};

Words without(const Words& prefixes) {
  Words kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const auto begins = [&](const std::string& prefix) { return text.starts_with(prefix); };
    if (text.starts_with("SLURM_CONF") || std::ranges::none_of(prefixes, begins)) kept.emplace_back(text);
  }
  return kept;
}

}  // namespace

std::string run_command(const Words& command, const Words& environment) {
  const Capture out, errors;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.fd(), STDERR_FILENO);
  // These would hide jobs from squeue, or make scancel ask.
  const Words variables = environment.empty() ? without({"SQUEUE_", "SCANCEL_", "SINFO_"}) : environment;
  pid_t pid = 0;
  const int code = posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    throw Error(Status::kUsage,
                fmt::format("cannot run {}: {}", command[0], std::generic_category().message(code)),
                "run this where Slurm's commands are on PATH");
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return out.text();
  std::string message = errors.text();
  std::ranges::replace(message, '\n', ' ');
  throw Error(Status::kUsage, fmt::format("{} failed: {}", command[0], message),
              "correct the cluster's description, or try again when Slurm answers");
}

std::vector<QueuedJob> queued_jobs() {
  std::vector<QueuedJob> jobs;
  std::istringstream lines(run_command({"squeue", "--noheader", "--all", "--array",
                                        fmt::format("--user={}", getuid()), "--format=%i %K %T %r|%j"}));
  QueuedJob job;
  for (std::string state, reason; lines >> job.id >> job.index >> state && std::getline(lines, reason, '|') &&
                                  std::getline(lines, job.name);) {
    job.pending = state == "PENDING";
    job.launch_failed = job.pending && reason.starts_with(" launch");
    if (state != "COMPLETING") jobs.push_back(job);
  }
  return jobs;
}

void cancel_jobs(const Words& ids) {
  Words command{"scancel", "--quiet"};
  command.insert(command.end(), ids.begin(), ids.end());
  if (!ids.empty()) run_command(command);
}

std::set<std::string> slurm_nodes() {
  std::istringstream names(run_command({"sinfo", "--noheader", "--all", "--Node", "--format=%N"}));
  return {std::istream_iterator<std::string>(names), {}};
}

std::string own_job_id() {
  if (const auto array = environment("SLURM_ARRAY_JOB_ID"))
    return *array + "_" + environment("SLURM_ARRAY_TASK_ID").value_or("");
  return environment("SLURM_JOB_ID").value_or("");
}

Words environment_for_jobs() {
  return without({"SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "PMIX_", "PQRSA_HOST="});
}

}  // namespace pqrsa
