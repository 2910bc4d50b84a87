#include "campaign/slurm/queue_status.h"

#include <unistd.h>

#include <algorithm>

#include "campaign/slurm/deferred.h"
#include "campaign/slurm/next_job.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

constexpr double kStatusTimeoutSeconds = 10;

SlurmJob as_shown(const QueuedJob& job) {
  const char* state = job.state == JobState::kPending ? "pending" : (job.waits() ? "held" : "running");
  return {job.id, job.cluster, job.place, state, job.waits() && job.reason != "None" ? job.reason : ""};
}

// A template's job has the name that its user gave it, and is known by its ID.
std::vector<QueuedJob> jobs_in_queue(const RunView& run, const std::vector<JobStatus>& jobs, u64 owner) {
  const ClusterNames clusters = clusters_of(run);
  std::vector<QueuedJob> found;
  for (const QueuedJob& job : queued_jobs(clusters, owner, kStatusTimeoutSeconds)) {
    const std::optional<std::string> place = purpose_of(run.manifest().id, job);
    // A running job with no living ranks may be the user's own allocation.
    const auto is_this = [&](const JobStatus& own) {
      return own.slurm_id() == job.id && (job.waits() || own.seems_alive());
    };
    if (place || (clusters.size() == 1 && std::ranges::any_of(jobs, is_this)))
      found.emplace_back(job).place = place.value_or("");
  }
  std::ranges::sort(found, {}, [](const QueuedJob& job) { return std::pair(job.id.size(), job.id); });
  return found;
}

void add_queue(RunStatus& status, const RunView& run, const fs::path& folder) {
  const std::vector<JobStatus> jobs = read_recent_statuses(run.records_dir());
  const auto under_slurm = [](const JobStatus& job) { return !job.slurm_attempt.empty(); };
  if (!status.submitted && std::ranges::none_of(jobs, under_slurm)) return;
  const std::optional<struct stat> records = status_of(run.records_dir(), true);
  const u64 owner = records ? records->st_uid : getuid();
  // A site may hide other users' jobs, and whoever has the lock is changing the queue.
  const bool may_stall = status.submitted && status.next != Next::kStopped && status.live_jobs == 0 &&
                         owner == getuid() && !CampaignLock::is_held(folder);
  std::vector<QueuedJob> queued;
  try {
    queued = jobs_in_queue(run, jobs, owner);
  } catch (const Error& error) {
    status.slurm_error = error.what();
    for (const JobStatus& job : jobs) {
      if (under_slurm(job) && job.seems_alive())
        status.slurm_jobs.push_back({.id = job.slurm_id(), .state = "running"});
    }
    return;
  }
  for (const QueuedJob& job : queued) {
    if (job.state != JobState::kEnding) status.slurm_jobs.push_back(as_shown(job));
  }
  const std::optional<std::string> stall =
      may_stall ? stall_reason(queued, read_accounts(folder)) : std::nullopt;
  if (!stall || CampaignLock::is_held(folder) || run_status(run, false).next == Next::kDone) return;
  status.next = Next::kStopped;
  status.stop_reason = stall;
}

}  // namespace

double campaign_core_hours(const RunView& run) {
  const std::vector<JobStatus> jobs = read_recent_statuses(run.records_dir());
  double seconds = 0;
  for (const auto& [place, account] : read_accounts(run.durable_dir() / kCampaignFolder)) {
    const auto job = std::ranges::find(jobs, account.attempt, &JobStatus::slurm_attempt);
    seconds += account.core_seconds +
               (account.attempt.empty() || job == jobs.end() ? 0 : job->seconds * real(account.cores));
  }
  return seconds / 3600;
}

RunStatus full_status(const fs::path& path, const fs::path& durable_dir) {
  if (const std::optional<Deferred> deferred = RunView::exists(path) ? std::nullopt : Deferred::of(path)) {
    return {.run = path,
            .job = deferred->job,
            .description = deferred->job,
            .next = deferred->error ? Next::kStopped : Next::kWork,
            .stage = "new",
            .progress = "not started",
            .durable = deferred->durable,
            .stop_reason = deferred->error,
            .core_hours = 0,
            .submitted = true,
            .after = deferred->after};
  }
  const RunView run = RunView::find(path, durable_dir);
  RunStatus status = run_status(run);
  const fs::path folder = run.durable_dir() / kCampaignFolder;
  status.submitted = status.durable && file_exists(folder);
  if (status.submitted) {
    const auto campaign = Document::read<Campaign>(read_unsynced(folder / kCampaignFile).value_or(""));
    if (campaign && campaign->max_core_hours != 0) status.max_core_hours = campaign->max_core_hours;
    // Jobs that were started by hand are in no account.
    status.core_hours = std::max(status.core_hours.value_or(0), campaign_core_hours(run));
  }
  if (status.next == Next::kDone) return status;
  // Before that, starting up is most of the cost.
  constexpr double kLeastShare = 0.001;
  if (status.core_hours && status.share_done >= kLeastShare)
    status.projected_core_hours = *status.core_hours / status.share_done;
  add_queue(status, run, folder);
  return status;
}

}  // namespace pqrsa
