#include "cli/standard_streams.h"

#include <fcntl.h>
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

#include "base/stop.h"
#include "storage/files/system.h"
#include "storage/files/temporaries.h"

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

}  // namespace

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

void discard_stdin() {
  std::thread([] {
    std::array<u8, 64 * kKiB> piece{};
    const auto read_some = [&] { return read(STDIN_FILENO, piece.data(), piece.size()); };
    for (i64 size = 1; size > 0 || (size < 0 && errno == EINTR);)
      size = as_if_blocking(STDIN_FILENO, POLLIN, read_some);
    explicit_bzero(piece.data(), piece.size());  // It may have been a seed.
  }).detach();
}

void leave(Status status) {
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

}  // namespace pqrsa
