#include "storage/files/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "base/clock.h"

namespace pqrsa {
namespace {

System* stand_in = nullptr;

std::atomic<bool> holding_back{false};

void before_new_name() {
  while (holding_back) pause();
}

std::atomic<u64> total_read{0}, total_written{0};
std::atomic<double> total_io_seconds{0};
thread_local u64 open_timers = 0;

}  // namespace

void hold_back_new_files() { holding_back = true; }

int System::stat(struct stat& status, const fs::path& path, bool follow_link) {
  return follow_link ? ::stat(path.c_str(), &status) : ::lstat(path.c_str(), &status);
}

int System::list(std::vector<FolderEntry>& entries, const fs::path& folder) {
  entries.clear();
  DIR* const stream = opendir(folder.c_str());
  if (stream == nullptr) return -1;
  for (const dirent* entry = nullptr; errno = 0, (entry = readdir(stream)) != nullptr;) {
    if (const std::string name = entry->d_name; name != "." && name != "..")
      entries.push_back({name, entry->d_ino});
  }
  const int code = errno;
  closedir(stream);
  errno = code;
  return code == 0 ? 0 : -1;
}

int System::readlink(std::string& target, const fs::path& path) {
  target.resize(PATH_MAX);
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  target.resize(size < 0 ? 0 : size);
  return size < 0 ? -1 : 0;
}

int System::open(const fs::path& path, int flags, mode_t mode) {
  if ((flags & O_CREAT) != 0) before_new_name();
  return ::open(path.c_str(), flags, mode);
}

int System::mkdir(const fs::path& path) {
  before_new_name();
  return ::mkdir(path.c_str(), 0755);
}

int System::link(const fs::path& from, const fs::path& to) { return ::link(from.c_str(), to.c_str()); }

int System::symlink(const std::string& target, const fs::path& path) {
  before_new_name();
  return ::symlink(target.c_str(), path.c_str());
}

int System::rename(const fs::path& from, const fs::path& to) { return ::rename(from.c_str(), to.c_str()); }

int System::rename_exclusive(const fs::path& from, const fs::path& to) {
  return ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
}

int System::unlink(const fs::path& path, int flags) { return ::unlinkat(AT_FDCWD, path.c_str(), flags); }

int System::chmod(const fs::path& path, mode_t mode) { return ::chmod(path.c_str(), mode); }

ssize_t System::pread(int fd, Bytes out, u64 offset) {
  return ::pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
}

ssize_t System::pwrite(int fd, ConstBytes data, u64 offset) {
  return ::pwrite(fd, data.data(), data.size(), static_cast<off_t>(offset));
}

int System::fsync(int fd) { return ::fsync(fd); }

double System::now() { return steady_seconds(); }

void System::sleep(double seconds) { sleep_seconds(seconds); }

// Never destroyed, since an abandoned task may outlive any destructor.
System& system_calls() {
  static auto* const real_one = new System;
  return stand_in != nullptr ? *stand_in : *real_one;
}

void use_system(System* system) { stand_in = system; }

double io_seconds() { return total_io_seconds; }

IoTimer::IoTimer() : start_(steady_seconds()) { ++open_timers; }

IoTimer::~IoTimer() {
  if (--open_timers == 0 && omp_get_thread_num() == 0) total_io_seconds += steady_seconds() - start_;
}

u64 bytes_read() { return total_read; }
u64 bytes_written() { return total_written; }
void count_read(u64 bytes) { total_read += bytes; }
void count_written(u64 bytes) { total_written += bytes; }

}  // namespace pqrsa
