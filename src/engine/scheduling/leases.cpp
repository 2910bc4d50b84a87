#include "engine/scheduling/leases.h"

#include "base/crypto.h"
#include "engine/scheduling/job_status.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

constexpr const char* kLeasesFolder = "work/leases";

}  // namespace

std::string short_digest(const std::string& name) {
  constexpr u64 kDigits = 24;
  return to_hex(Sha256().add(name).finish()).substr(0, kDigits);
}

Leases::Leases(fs::path run_dir, std::string job_id, double lease_seconds)
    : run_dir_(std::move(run_dir)), job_id_(std::move(job_id)), watch_(run_dir_, lease_seconds) {}

fs::path Leases::path_of(const std::string& task) const {
  return run_dir_ / kLeasesFolder / short_digest(task);
}

std::string Leases::holder_of(const std::string& task) const { return link_target(path_of(task)); }

bool Leases::held_by_another(const std::string& task, double now) {
  const std::string holder = holder_of(task);
  return !holder.empty() && holder != job_id_ && is_alive(holder, now);
}

bool Leases::claim(const std::string& task, double now) {
  const fs::path path = path_of(task);
  // The folder may be missing, and then another job may be quicker to take over a dead one's lease.
  for (int attempt = 0; attempt < 3; ++attempt) {
    const int code = error_of(path, [&] { return system_calls().symlink(job_id_, path); });
    if (code != EEXIST && code != ENOENT) break;
    if (code == ENOENT) {
      try {
        make_folders(path.parent_path());
      } catch (const FileError&) {  // The job that completes the run removes the folder above.
        break;
      }
      continue;
    }
    const std::string holder = holder_of(task);
    if (holder == job_id_) break;
    // A lease that does not show yet is a new one.
    if (holder.empty() ? !seems_to_exist(path) : is_alive(holder, now)) return false;
    if (holder_of(task) == holder) remove_tree(path);
  }
  own_.insert(task);
  return true;
}

void Leases::release(const std::string& task) {
  if (own_.erase(task) != 0 && holder_of(task) == job_id_) remove_tree(path_of(task));
}

void Leases::release_all() {
  while (!own_.empty()) release(std::string(*own_.begin()));
}

}  // namespace pqrsa
