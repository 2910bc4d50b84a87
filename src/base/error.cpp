#include "base/error.h"

#include <gmp.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/machine.h"
#include "base/stop.h"

namespace pqrsa {
namespace {

std::atomic<bool> transient_showing{false};
constexpr const char* kEraseLine = "\r\033[K";

void write_stderr(std::string_view text) { write_blocking(STDERR_FILENO, bytes_of(text)); }

std::string limits_in_force() {
  std::string text;
  for (const auto& [resource, name, unit] : {std::tuple(RLIMIT_AS, "address space (ulimit -v)", kKiB),
                                             {RLIMIT_DATA, "data (ulimit -d)", kKiB},
                                             {RLIMIT_NPROC, "threads (ulimit -u)", 1}}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      text += std::string("; the limit on ") + name + " is " + std::to_string(limit.rlim_cur / unit);
  }
  return text;
}

std::atomic<pid_t> guarded_process{0};  // Not a child that a library has forked.

// Both are ready beforehand, since no memory may be left by then.
const std::string *ended_text = nullptr, *no_memory_text = nullptr;

const std::string* text_of(const Error& error) {
  return new std::string(std::string("pqrsa: ") + error.what() + "\nhint: " + error.hint() + "\n");
}

[[noreturn]] void end_saying(const std::string* text) {
  write_blocking(STDERR_FILENO, bytes_of(*text));
  std::_Exit(static_cast<int>(Status::kStorage));
}

void end_if_guarded() {
  if (getpid() == guarded_process) end_saying(ended_text);
}

// GMP cannot unwind.
void* or_end(void* memory) {
  if (memory == nullptr) end_saying(no_memory_text);
  return memory;
}

}  // namespace

Error out_of_memory() {
  return {Status::kStorage, "out of memory" + limits_in_force(),
          "lower --memory to what each rank really has, then run the command again; finished work is kept"};
}

Error refused_by_system(const std::string& what) {
  return {Status::kStorage, what + limits_in_force(),
          "raise that limit, lower --threads, or use a compute node; finished work is kept"};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::filesystem::filesystem_error& error) {
    return {Status::kStorage, "cannot use " + error.path1().string() + ": " + error.code().message(),
            "fix that and run the command again; finished work is kept"};
  } catch (const std::system_error& error) {
    const bool of_thread = error.code() == std::errc::resource_unavailable_try_again;
    return refused_by_system(of_thread ? "cannot start a thread" : error.what());
  } catch (const std::exception& error) {
    return {Status::kUsage, error.what()};
  }
}

void say(const std::string& message) {
  write_stderr(std::string(transient_showing.exchange(false) ? kEraseLine : "") + "pqrsa: " + message + "\n");
}

void say(const Error& error) { say(error.what() + (error.hint().empty() ? "" : "\nhint: " + error.hint())); }

void show_transient(const std::string& line) {
  if (transient_showing.exchange(!line.empty()) || !line.empty()) write_stderr(kEraseLine + line);
}

void invariant_failed(const char* condition, const char* file, int line) {
  say(std::string("internal error at ") + file + ":" + std::to_string(line) + ": " + condition +
      "\nhint: this is a bug in pqrsa; finished work is kept");
  std::signal(SIGABRT, SIG_DFL);  // This one is no library's.
  std::abort();
}

void catch_library_exits() {
  ended_text =
      text_of(refused_by_system("a library ended the process, perhaps for want of a thread or memory"));
  no_memory_text = text_of(out_of_memory());
  guarded_process = getpid();
  std::atexit(end_if_guarded);
  std::signal(SIGABRT, [](int) { end_if_guarded(); });
  if (address_space_bytes() != UINT64_MAX) {
    std::signal(SIGSEGV, [](int) { end_if_guarded(); });  // HDF5 does not always look at what malloc returns.
    mallopt(M_ARENA_MAX, 1);                              // Each other arena would reserve 64 MiB.
  }
  mp_set_memory_functions(
      [](std::size_t size) { return or_end(std::malloc(size)); },
      [](void* old, std::size_t, std::size_t size) { return or_end(std::realloc(old, size)); }, nullptr);
}

void allow_library_exit() { guarded_process = 0; }

}  // namespace pqrsa

// Open MPI calls this, which runs no handler. The program's own definition comes before the C library's.
extern "C" void _exit(int status) {  // NOLINT(bugprone-reserved-identifier)
  pqrsa::end_if_guarded();
  std::_Exit(status);
}
