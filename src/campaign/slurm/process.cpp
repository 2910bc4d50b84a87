#include "campaign/slurm/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <regex>
#include <sstream>

#include "base/clock.h"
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

}  // namespace pqrsa
