// Hosts that share a real folder through simulated clients, which cache names and fail for a while.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <optional>
#include <random>

#include "storage/files/retry_policy.h"
#include "storage/files/system.h"

namespace pqrsa {

struct ClientHabits {
  double least_cache_seconds = 0, most_cache_seconds = 0;  // For a name, present or missing.
  bool caches_listings = false;
  bool links_across_folders = true;
  double outage_share = 0, outage_seconds = 0;  // Of calls, how many begin a spell of EIO or ESTALE.
  double false_failure_share = 0;               // Of links and renames that succeed.
};

// Stands in for the system while it exists. Each host has a clock, which only its own sleep sets ahead.
class SimulatedHosts : public System {
 public:
  SimulatedHosts(const fs::path& root, u64 seed, double visibility_delay) : root_(root), random_(seed) {
    use_system(this);
    set_visibility_delay(visibility_delay);
  }
  SimulatedHosts(const SimulatedHosts&) = delete;
  ~SimulatedHosts() override {
    use_system(nullptr);
    set_visibility_delay(std::nullopt);
  }

  ClientHabits habits;
  std::map<std::string, u64> counts;
  double seconds = 0;

  void move_to(const std::string& host) { host_ = &hosts_[host]; }
  double slept() const { return host_->slept; }
  void begin_outage(double length, int code) { host_->outage = {now() + length, code}; }

  double now() override { return seconds + host_->slept; }
  void sleep(double length) override { host_->slept += length; }

  int stat(struct stat& status, const fs::path& path, bool follow_link) override {
    if (is_out() || !shows(path)) return -1;
    const Seen& seen = look_up(path);
    if (follow_link && S_ISLNK(seen.status->st_mode)) return System::stat(status, path, true);
    status = *seen.status;
    return 0;
  }

  int list(std::vector<FolderEntry>& entries, const fs::path& folder) override {
    if (is_out() || !shows(folder)) return -1;
    auto& [until, cached] = host_->listings[name_of(folder)];
    if (now() < until) return entries = cached, 0;
    if (System::list(entries, folder) != 0) return -1;
    if (habits.caches_listings) until = expiry(), cached = entries;
    return 0;
  }

  int readlink(std::string& target, const fs::path& path) override {
    if (is_out() || !shows(path)) return -1;
    target = look_up(path).target;
    return target.empty() ? failure(EINVAL) : 0;
  }

  int open(const fs::path& path, int flags, mode_t mode) override {
    if (is_out()) return -1;
    if ((flags & O_EXCL) != 0) return is_free(path) ? changed(System::open(path, flags, mode), path) : -1;
    if ((flags & O_CREAT) != 0)
      return shows(path.parent_path()) ? changed(System::open(path, flags, mode), path) : -1;
    if (!shows(path)) return -1;
    // The name leads to a file that is gone. Some clients say so, and some find their handle stale.
    if (struct stat status{};
        ::lstat(path.c_str(), &status) != 0 || status.st_ino != look_up(path).status->st_ino)
      return failure(chance(0.5) ? ENOENT : ESTALE);
    return System::open(path, flags, mode);
  }

  int mkdir(const fs::path& path) override {
    return is_out() || !is_free(path) ? -1 : changed(System::mkdir(path), path);
  }

  int symlink(const std::string& target, const fs::path& path) override {
    return is_out() || !is_free(path) ? -1 : changed(System::symlink(target, path), path);
  }

  int link(const fs::path& from, const fs::path& to) override {
    if (is_out() || !shows(from) || !is_free(to)) return -1;
    if (!habits.links_across_folders && from.parent_path() != to.parent_path())
      return ++counts["links across folders"], failure(EXDEV);
    return perhaps_denied(changed(System::link(from, to), to), EEXIST);
  }

  int rename(const fs::path& from, const fs::path& to) override {
    if (is_out() || !shows(from) || !shows(to.parent_path())) return -1;
    return perhaps_denied(changed(changed(System::rename(from, to), from), to), ENOENT);
  }

  int unlink(const fs::path& path, int flags) override {
    return is_out() || !shows(path) ? -1 : changed(System::unlink(path, flags), path);
  }

  ssize_t pread(int fd, Bytes out, u64 offset) override {
    return is_out() ? -1 : System::pread(fd, out, offset);
  }
  ssize_t pwrite(int fd, ConstBytes data, u64 offset) override {
    return is_out() ? -1 : System::pwrite(fd, data, offset);
  }

  // A sync that fails has lost what was written, and the next one does not say so.
  int fsync(int fd) override {
    if (!is_out()) return 0;
    if (ftruncate(fd, 0) == 0) ++counts["lost writes"];
    return failure(EIO);
  }

 private:
  struct Seen {
    double until = -1;
    std::optional<struct stat> status;
    std::string target;
  };
  struct Host {
    double slept = 0;
    std::pair<double, int> outage{-1, 0};
    std::map<std::string, Seen> names;
    std::map<std::string, std::pair<double, std::vector<FolderEntry>>> listings;
  };

  static int failure(int code) { return errno = code, -1; }
  static std::string name_of(const fs::path& path) { return path.has_filename() ? path : path.parent_path(); }
  double uniform(double least, double most) { return std::uniform_real_distribution(least, most)(random_); }
  bool chance(double share) { return uniform(0, 1) < share; }
  double expiry() { return now() + uniform(habits.least_cache_seconds, habits.most_cache_seconds); }

  bool is_out() {
    if (now() >= host_->outage.first && chance(habits.outage_share)) {
      ++counts["outages"];
      begin_outage(uniform(0, habits.outage_seconds), chance(0.5) ? EIO : ESTALE);
    }
    return now() < host_->outage.first && failure(host_->outage.second) != 0;
  }

  int perhaps_denied(int result, int code) {
    return result == 0 && chance(habits.false_failure_share) ? (++counts["false failures"], failure(code))
                                                             : result;
  }

  const Seen& look_up(const fs::path& path) {
    Seen& seen = host_->names[name_of(path)];
    struct stat status {};
    const bool exists = ::lstat(path.c_str(), &status) == 0;
    if (now() < seen.until) {
      if (exists != seen.status.has_value())
        ++counts[exists ? "names that seem missing" : "names that seem present"];
      return seen;
    }
    seen = {expiry(), exists ? std::optional(status) : std::nullopt};
    if (exists && S_ISLNK(status.st_mode)) System::readlink(seen.target, path);
    return seen;
  }

  bool shows(const fs::path& path) {
    const bool below_root = name_of(path).size() > root_.native().size();
    return ((!below_root || shows(fs::path(name_of(path)).parent_path())) && look_up(path).status) ||
           failure(ENOENT) == 0;
  }

  bool is_free(const fs::path& path) {
    return shows(path.parent_path()) && (!look_up(path).status || failure(EEXIST) == 0);
  }

  // A host knows of its own changes, but learns nothing from one that fails.
  int changed(int result, const fs::path& path) {
    if (result < 0) return result;
    const std::string name = name_of(path);
    host_->names.erase(name);
    host_->names.erase(host_->names.lower_bound(name + "/"), host_->names.lower_bound(name + "0"));
    host_->listings.erase(name);
    host_->listings.erase(fs::path(name).parent_path());
    look_up(path);
    return result;
  }

  fs::path root_;
  std::mt19937_64 random_;
  std::map<std::string, Host> hosts_;
  Host* host_ = &hosts_[""];
};

}  // namespace pqrsa
