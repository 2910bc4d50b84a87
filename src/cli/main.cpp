#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/stop.h"
#include "campaign/launch/launch.h"
#include "campaign/launch/path_checks.h"
#include "campaign/launch/run_access.h"
#include "campaign/launch/submit.h"
#include "cli/command_line.h"
#include "engine/scheduling/signals.h"
#include "mpi/transport.h"
#include "storage/files/system.h"
#include "storage/files/temporaries.h"
#include "storage/formats/protected_files.h"

namespace pqrsa {
namespace {

std::atomic<bool> reader_gone{false};

void on_closed_pipe(int) {
  const int saved = errno;
  pollfd out{STDOUT_FILENO, POLLOUT, 0};
  if (poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP)) != 0 && !reader_gone.exchange(true))
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  errno = saved;
}

// From now on a write to a closed pipe fails, so that a job still tidies up. If that pipe is stdout, nobody
// wants the rest, and nothing more is said. A stdout that is full is waited for, even if it is non-blocking.
void guard_standard_streams() {
  // The next file that is opened would take a closed stream's number, and get what is printed. Its stand-in
  // faces the wrong way, so using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  std::signal(SIGPIPE, on_closed_pipe);
  const auto write_out = [](void*, const char* data, std::size_t size) -> ssize_t {
    return write_blocking(STDOUT_FILENO, bytes_of(std::string_view(data, size))) ? static_cast<ssize_t>(size)
                                                                                 : 0;
  };
  stdout = fopencookie(nullptr, "w", {.write = write_out});
  if (stdout == nullptr) throw std::bad_alloc();
  if (isatty(STDOUT_FILENO) != 0) setlinebuf(stdout);
}

// For a rank other than the first. srun sends stdin to every task, and stalls when one does not read it.
void discard_stdin() {
  std::thread([] {
    std::array<u8, 64 * kKiB> piece{};
    const auto read_some = [&] { return read(STDIN_FILENO, piece.data(), piece.size()); };
    for (i64 size = 1; size > 0 || (size < 0 && errno == EINTR);)
      size = as_if_blocking(STDIN_FILENO, POLLIN, read_some);
    explicit_bzero(piece.data(), piece.size());  // It may have been a seed.
  }).detach();
}

// Flushes, and ends without destructors, since a task that did not stop in time may still be running. If
// stdout's reader has gone, it ends by SIGPIPE as other programs do, unless the status is a verdict.
[[noreturn]] void leave(Status status) {
  if (stop_signal() != nullptr) {  // For a task that was left behind.
    hold_back_new_files();
    remove_own_leftovers();
  }
  std::fflush(nullptr);
  if (reader_gone && status != Status::kRejected) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  std::_Exit(static_cast<int>(status));
}

void prepare_process() {
  catch_library_exits();
  // Ranks on one node may copy from each other's memory.
  prevent_core_dumps(is_launched_with_others());
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write, as a full disk does.
  guard_standard_streams();
  watch_stop_signals();
  if (!environment("TMPDIR")) unsetenv("TMPDIR");  // An empty one is none, as for other programs.
}

void begin_command(const Invocation& invocation, bool is_job) {
  check_paths(invocation, is_job);
  refuse_other_fingerprint(invocation);
  if (!invocation.submitted) remove_dead_temporary_runs();
  check_outputs(invocation);
}

bool reads_stdin(const Invocation& invocation) {
  const auto is_stdin = [](const fs::path& path) {
    return path == "-" || is_same_file(path, kStandardInput);
  };
  return is_stdin(invocation.argument("--in")) || is_stdin(invocation.settings.seed_file);
}

Status perform(const Invocation& invocation, const Handler& handler) {
  if (const auto* command = std::get_if<PlainCommand>(&handler)) {
    if (launched_rank().value_or(0) == 0) begin_command(invocation, false);
    return (*command)(invocation);
  }
  const Preparation prepare = [&](bool one_node) {
    begin_command(invocation, true);
    return std::get<JobCommand>(handler)(invocation)(one_node);
  };
  if (launched_rank().value_or(0) != 0 && reads_stdin(invocation)) discard_stdin();
  return invocation.submitted ? submit_command(invocation, prepare) : launch(invocation, prepare);
}

Status run(int argc, char** argv) {
  try {
    prepare_process();
    std::optional<CommandLine> line = parse_command_line(argc, argv);
    if (!line) return Status::kDone;
    set_visibility_delay(line->invocation.settings.visibility_seconds);
    choose_places(line->invocation);
    const Status status = perform(line->invocation, line->handler);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw FileError("write", "standard output", errno);
    return status;
  } catch (...) {
    // Every rank meets the same mistake here. The others wait, or their exit would have rank 0 killed
    // unheard.
    const Error error = current_error();
    if (launched_rank().value_or(0) == 0) {
      say(error);
    } else {
      std::signal(SIGTERM, SIG_DFL);  // The launcher's kill, once rank 0 has left, is no news.
      sleep_seconds(10);              // On a busy node, rank 0 can be seconds behind.
    }
    return error.status();
  }
}

}  // namespace

}  // namespace pqrsa

int main(int argc, char** argv) { pqrsa::leave(pqrsa::run(argc, argv)); }
