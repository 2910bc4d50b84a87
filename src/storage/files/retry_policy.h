// How long a shared filesystem is borne with: its names may be stale, and its calls may fail for a while.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/types.h"

namespace pqrsa {

namespace fs = std::filesystem;

// "cannot ACTION PATH: REASON", with a hint that suits the errno value.
class FileError : public Error {
 public:
  FileError(const std::string& action, const fs::path& path, int code, bool retried = false);
  int code() const { return code_; }
  // EIO or ESTALE, as during a server's failover, and not yet waited out. It says nothing about the file.
  bool may_pass() const;
  // The same fault, told of the file that the user knows.
  FileError told_of(const std::string& action, const fs::path& path) const {
    return {action, path, code_, retried_};
  }

 private:
  int code_;
  bool retried_;
};

// True on a filesystem that is known to belong to one node. A missing path is judged by the folder above it.
bool is_local_filesystem(const fs::path& path);

// How long this host may see a name as it was before another host changed it: the delay that is given, or
// else two minutes, or none on a local disk.
double stale_seconds(const fs::path& path, std::optional<double> delay);
// The same, with the delay that was last set for this process.
double stale_seconds(const fs::path& path);
void set_visibility_delay(std::optional<double> seconds);

// Paces the tries at something. Its pauses grow with the time spent, so a wait ends soon after its cause.
class Retries {
 public:
  explicit Retries(double seconds);
  // Pauses before the next try. False, at once, if the last try began after the time was up.
  bool wait();

 private:
  double start_, seconds_;
  bool last_try_;
};

// Does `work` again while it throws a FileError that may pass, for a few seconds at least and otherwise for
// stale_seconds(path). After a failed write or sync, earlier writes may be lost too, so `work` must begin
// its files afresh.
void despite_passing_faults(const fs::path& path, const std::function<void()>& work);
// The same for one system call. Returns 0, or the errno value of its last failure.
int error_of(const fs::path& path, const std::function<i64()>& call);

}  // namespace pqrsa
