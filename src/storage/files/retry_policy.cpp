#include "storage/files/retry_policy.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "base/stop.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

std::atomic<double> given_delay{-1};

bool is_passing(int code) { return code == EIO || code == ESTALE; }

// A path that is wrong is the user's to correct; anything else is the storage failing.
bool is_wrong_path(int code) {
  return code == ENOENT || code == EISDIR || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
}

std::string hint_for(int code) {
  if (is_wrong_path(code)) return "check the path";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    return "free some space or raise the limit, then run the command again; finished work is kept";
  }
  if (code == EACCES || code == EPERM || code == EROFS)
    return "check the permissions, or choose another place";
  return "check the filesystem, then run the command again; finished work is kept";
}

// Counts the failures of one piece of work. A long one gets a few tries, however long they take.
class Faults {
 public:
  explicit Faults(const fs::path& path) : path_(path) {}

  bool try_again() {
    constexpr double kLeastSeconds = 5;
    constexpr u64 kLeastTries = 4;
    if (!retries_) retries_.emplace(std::max(kLeastSeconds, stale_seconds(path_)));
    return ++tries_, retries_->wait() || tries_ < kLeastTries;
  }

 private:
  const fs::path& path_;
  std::optional<Retries> retries_;
  u64 tries_ = 0;
};

}  // namespace

FileError::FileError(const std::string& action, const fs::path& path, int code, bool retried)
    : Error(is_wrong_path(code) ? Status::kUsage : Status::kStorage,
            "cannot " + action + " " + path.string() + ": " + std::generic_category().message(code),
            hint_for(code)),
      code_(code),
      retried_(retried) {}

bool FileError::may_pass() const { return is_passing(code_) && !retried_; }

bool is_local_filesystem(const fs::path& path) {
  constexpr u64 kZfsMagic = 0x2fc12fc1;
  constexpr std::array<u64, 12> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,   BTRFS_SUPER_MAGIC,
                                       TMPFS_MAGIC,      F2FS_SUPER_MAGIC,  RAMFS_MAGIC,
                                       SQUASHFS_MAGIC,   kZfsMagic,         PROC_SUPER_MAGIC,
                                       PIPEFS_MAGIC,     MSDOS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
  struct statfs status {};
  if (statfs(path.empty() ? "." : path.c_str(), &status) == 0)
    return std::ranges::count(kLocal, static_cast<u64>(status.f_type)) != 0;
  return !is_passing(errno) && path.has_relative_path() && is_local_filesystem(path.parent_path());
}

double stale_seconds(const fs::path& path, std::optional<double> delay) {
  constexpr double kSharedSeconds = 120;
  return delay ? *delay : (is_local_filesystem(path) ? 0 : kSharedSeconds);
}

double stale_seconds(const fs::path& path) {
  const double delay = given_delay;
  return stale_seconds(path, delay < 0 ? std::nullopt : std::optional(delay));
}

void set_visibility_delay(std::optional<double> seconds) { given_delay = seconds.value_or(-1); }

Retries::Retries(double seconds) : start_(system_calls().now()), seconds_(seconds), last_try_(seconds == 0) {}

bool Retries::wait() {
  if (last_try_) return false;
  constexpr double kLeastPause = 0.005, kLongestPause = 2, kShareOfWait = 0.125;
  System& system = system_calls();
  system.sleep(std::clamp((system.now() - start_) * kShareOfWait, kLeastPause, kLongestPause));
  last_try_ = system.now() - start_ >= seconds_;
  return true;
}

void despite_passing_faults(const fs::path& path, const std::function<void()>& work) {
  for (Faults faults(path);;) {
    try {
      return work();
    } catch (const FileError& error) {
      if (!error.may_pass()) throw;
      if (!faults.try_again()) throw Error(error.status(), error.what(), error.hint());
    }
  }
}

int error_of(const fs::path& path, const std::function<i64()>& call) {
  for (Faults faults(path);;) {
    const int code = call() < 0 ? errno : 0;
    if (code == EINTR) StoppableWait::heed_stop();
    if (code != EINTR && (!is_passing(code) || !faults.try_again())) return code;
  }
}

}  // namespace pqrsa
