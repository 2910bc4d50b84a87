// The system calls on which the files of a run rest. A simulation puts its own in their place, so that the
// code above them meets stale names and passing faults as it would on a cluster.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/types.h"

namespace pqrsa {

namespace fs = std::filesystem;

struct FolderEntry {
  std::string name;
  u64 inode = 0;
};

// Each call fails as the one of its name does: with -1, and errno set.
class System {
 public:
  virtual ~System() = default;

  virtual int stat(struct stat& status, const fs::path& path, bool follow_link);
  virtual int list(std::vector<FolderEntry>& entries, const fs::path& folder);  // Without . and ..
  virtual int readlink(std::string& target, const fs::path& path);
  virtual int open(const fs::path& path, int flags, mode_t mode);
  virtual int mkdir(const fs::path& path);
  virtual int link(const fs::path& from, const fs::path& to);
  virtual int symlink(const std::string& target, const fs::path& path);
  virtual int rename(const fs::path& from, const fs::path& to);
  virtual int rename_exclusive(const fs::path& from, const fs::path& to);  // With RENAME_NOREPLACE.
  virtual int unlink(const fs::path& path, int flags);                     // As unlinkat.
  virtual int chmod(const fs::path& path, mode_t mode);

  virtual ssize_t pread(int fd, Bytes out, u64 offset);
  virtual ssize_t pwrite(int fd, ConstBytes data, u64 offset);
  virtual int fsync(int fd);

  virtual double now();
  virtual void sleep(double seconds);
};

// For a process that is about to end: from now on a thread that would make a name stands still instead, so
// that what is removed stays so.
void hold_back_new_files();

System& system_calls();
// Null brings back the real one.
void use_system(System* system);

// The time and the bytes that this process has spent on files.

// Seconds in file I/O and sealing. Of a parallel loop, one thread counts.
double io_seconds();

// Adds its lifetime to io_seconds. Timers may nest.
class IoTimer {
 public:
  IoTimer();
  IoTimer(const IoTimer&) = delete;
  ~IoTimer();

 private:
  double start_;
};

u64 bytes_read();
u64 bytes_written();
void count_read(u64 bytes);
void count_written(u64 bytes);

}  // namespace pqrsa
