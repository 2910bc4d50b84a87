#include "engine/scheduling/leases.h"

#include <algorithm>

#include "base/clock.h"
#include "base/crypto.h"
#include "engine/scheduling/job_status.h"
#include "storage/files/system.h"
#include "storage/store/shard.h"

namespace pqrsa {
namespace {

constexpr const char* kLeasesFolder = "work/leases";

}  // namespace

// A new job's file may not be visible yet.
bool JobWatch::is_alive(const std::string& job, double now) {
  constexpr double kLooksPerLease = 32;
  const auto [entry, first] = jobs_.try_emplace(job, Watched{.changed = now});
  Watched& watched = entry->second;
  if (!first && now - watched.looked < lease_seconds_ / kLooksPerLease) return watched.alive;
  watched.looked = now;
  const std::optional<JobStatus> status = read_job_status(run_dir_, job);
  if (status && std::exchange(watched.beat, status->seconds) != status->seconds) watched.changed = now;
  const double timeout = status ? status->lease_seconds + status->beat_seconds : lease_seconds_;
  watched.alive = !(status && status->has_ended()) && now - watched.changed < timeout;
  return watched.alive;
}

void JobWatch::remove_files_of_dead_jobs(double now) {
  for (const fs::path& folder : list_folder(run_dir_ / temporaries_of(""))) {
    if (!is_alive(folder.filename(), now)) remove_tree(folder);
  }
}

std::vector<JobStatus> living_jobs(const fs::path& run_dir, double most_seconds) {
  constexpr double kBeats = 3, kLooksPerBeat = 4;
  std::vector<JobStatus> living, watched;
  const std::vector<JobStatus> all = read_recent_statuses(run_dir);
  const double latest = latest_run_time(all);
  for (const JobStatus& job : all) {
    // Other jobs have gone on for longer than it may be silent, by steady clocks.
    const bool overtaken = job.run_time + 2 * job.lease_seconds < latest;
    if (job.seems_alive()) {
      living.push_back(job);
    } else if (!job.has_ended() && !overtaken && kBeats * job.beat_seconds <= most_seconds) {
      watched.push_back(job);
    }
  }
  for (const double start = steady_seconds(); !watched.empty();) {
    sleep_seconds(std::ranges::min(watched, {}, &JobStatus::beat_seconds).beat_seconds / kLooksPerBeat);
    std::erase_if(watched, [&](const JobStatus& job) {
      const JobStatus now = read_job_status(run_dir, job.id).value_or(job);
      if (now.seconds != job.seconds && now.running) living.push_back(now);
      return now.seconds != job.seconds || steady_seconds() - start >= kBeats * job.beat_seconds;
    });
  }
  return living;
}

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
