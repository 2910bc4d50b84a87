#include "engine/scheduling/liveness.h"

#include <algorithm>

#include "base/clock.h"
#include "storage/store/shard.h"

namespace pqrsa {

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

}  // namespace pqrsa
