#include "campaign/report/status.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "campaign/report/conditions.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/leases.h"
#include "engine/scheduling/reporter.h"
#include "jobs/check/check.h"
#include "jobs/kinds/kinds.h"
#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"
#include "storage/run/secret.h"

namespace pqrsa {
namespace {

// Nothing unless it can be read, and is of this run's key.
std::optional<std::string> own_fingerprint(const RunView& run, const fs::path& folder, const char* name) {
  try {
    if (folder.empty() || !file_exists(folder / name)) return std::nullopt;
    const KeyHeader header = KeyHeader::of(folder / name);
    const bool own = header.params == run.manifest().params &&
                     (header.seed_check.empty() || header.seed_check == run.manifest().seed_check);
    return own ? std::optional(header.fingerprint) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Another user may ask for the status, and cannot read the seed.
bool may_be_seed_of(const RunView& run, const fs::path& path) {
  try {
    return !path.empty() && !is_piped(path) && seed_check(read_seed(path)) == run.manifest().seed_check;
  } catch (const Error& error) {
    return error.status() != Status::kUsage;
  }
}

constexpr double kMostDiskSeconds = 0.25, kMostWatchSeconds = 2;
constexpr u64 kMostJobsRead = 500;

// The latest job's view, with the furthest progress and the summed rates of those that run.
JobStatus combined(const std::vector<JobStatus>& jobs) {
  if (jobs.empty()) return {.meters = {{.stage = "new", .total = 1}}};
  // One that found nothing to do does not know what the run waits for.
  const auto knows = [](const JobStatus& job) { return !job.idle || job.next != Next::kWork; };
  const auto latest = std::find_if(jobs.rbegin(), jobs.rend(), knows);
  JobStatus all = latest != jobs.rend() ? *latest : jobs.back();
  for (const JobStatus& job : jobs) {
    for (u64 i = 0; job.running && i < std::min(all.meters.size(), job.meters.size()); ++i)
      all.meters[i].done = std::max(all.meters[i].done, job.meters[i].done);
  }
  const StageProgress& meter = all.current();
  all.rate = all.share_rate = 0;
  double living_share = -1;
  for (const JobStatus& job : jobs) {
    if (job.share_done >= 0) all.share_done = job.share_done;
    if (!job.running) continue;
    living_share = std::max(living_share, job.share_done);
    all.rate += job.current().stage == meter.stage ? job.rate : 0;
    all.share_rate += job.share_rate;
  }
  if (living_share >= 0) all.share_done = living_share;
  all.reckon(all.share_rate);
  return all;
}

// A run that is too large to measure now has been measured by its jobs.
std::optional<u64> disk_bytes(const RunView& run, const std::vector<JobStatus>& jobs) {
  if (const std::optional<u64> bytes = disk_used_bytes(run.dir(), kMostDiskSeconds)) return *bytes;
  const auto latest = std::ranges::max_element(jobs, {}, &JobStatus::disk_measured);
  return latest == jobs.end() || latest->disk_measured == 0 ? std::nullopt
                                                            : std::optional(latest->disk_bytes);
}

// Nothing if the run has had too many jobs to read now.
std::optional<double> core_hours_held(const RunView& run) {
  if (count_past_jobs(run.records_dir()) > kMostJobsRead) return std::nullopt;
  double seconds = 0;
  for (const JobStatus& job : read_job_statuses(run.records_dir())) seconds += job.seconds * real(job.cores);
  return seconds / 3600;
}

}  // namespace

bool key_files_match(const RunView& run) {
  try {
    const KeyHeader open = KeyHeader::of(run.dir() / kPublicKeyFile);
    if (open.params != run.manifest().params) return false;
    const KeyHeader secret = KeyHeader::of(run.dir() / kSecretKeyFile);
    return secret.fingerprint == open.fingerprint && secret.seed_check == run.manifest().seed_check;
  } catch (const Error& error) {
    return error.status() != Status::kUsage;  // Only its owner can read key.sec.
  }
}

std::optional<std::string> fingerprint_of_run(const RunView& run) {
  const auto kept = own_fingerprint(run, run.durable_dir(), kSecretKeyFile);
  return kept || run.purged() ? kept : own_fingerprint(run, run.dir(), kPublicKeyFile);
}

std::vector<ResultFile> result_files(const RunView& run) {
  std::vector<ResultFile> files;
  const auto add = [&](const char* kind, const fs::path& path, bool back_up) {
    const std::optional<struct stat> status = path.empty() ? std::nullopt : status_of(path, true);
    if (!status || !S_ISREG(status->st_mode)) return false;
    files.push_back({kind, path, static_cast<u64>(status->st_size), lies_in_a_run(path), back_up});
    return true;
  };
  const fs::path durable = run.durable_dir();
  if (kind_of(run).result == JobKind::Result::kUserKeys) {
    const fs::path users =
        (file_exists(run.records_dir() / kUsersFolder) ? run.records_dir() : run.dir()) / kUsersFolder;
    if (file_exists(users))
      files.push_back(
          {kUserKeysKind, users, disk_used_bytes(users, 1).value_or(0), lies_in_a_run(users), true});
  }
  if (!kind_of(run).makes_key()) {
    for (const std::string& out : files_of(run.manifest()).outputs) {
      if (!is_stream(out)) add("output", out, false);
    }
    return files;
  }
  const bool kept = own_fingerprint(run, durable, kSecretKeyFile).has_value();
  if (!run.purged()) {
    add(kPublicKeyKind, run.dir() / kPublicKeyFile, false);
    add(kSecretKeyKind, run.dir() / kSecretKeyFile, !kept);
  }
  if (kept) add(kSecretKeyKind, durable / kSecretKeyFile, true);
  std::vector<fs::path> seeds = seed_places(run, true);
  std::erase_if(seeds, [&](const fs::path& path) { return !may_be_seed_of(run, path); });
  const auto safest = std::ranges::min_element(seeds, {}, lies_in_a_run);
  if (safest != seeds.end()) add("seed", *safest, true);
  return files;
}

RunStatus run_status(const RunView& run, bool in_full) {
  std::vector<JobStatus> jobs = read_recent_statuses(run.records_dir());
  sort_by_last_sign(jobs);
  const std::vector<JobStatus> living = living_jobs(run.records_dir(), in_full ? kMostWatchSeconds : 0);
  u64 live = 0, cores = 0;
  std::string error;
  for (JobStatus& job : jobs) {
    job.running = job.running && std::ranges::count(living, job.id, &JobStatus::id) != 0;
    live += job.running ? 1 : 0;
    cores += job.running ? job.cores : 0;
    if (!job.error.empty()) error = job.error;
  }
  if (error.empty()) {
    const std::string failure = read_note(run.records_dir() / kScriptFailureFile).value_or("");
    error = failure.substr(0, failure.find('\n'));
  }
  JobStatus latest = combined(jobs);
  const std::optional<std::string> stopped = stop_reason(run.records_dir());
  if (latest.next == Next::kStopped) latest.next = Next::kWork;
  if (kind_of(run).makes_key()) {
    const bool has_files =
        !run.purged() && file_exists(run.dir() / kPublicKeyFile) && file_exists(run.dir() / kSecretKeyFile);
    const bool has_key = has_files && key_files_match(run);
    if (has_files && !has_key) error = "key.pub and key.sec are not both this run's key; see `pqrsa check`";
    if (has_key) latest.next = Next::kDone;
    if (!has_key && latest.next == Next::kDone) latest = {.meters = {{.stage = "key", .total = 1}}};
  }
  if (!kind_of(run).makes_key() && run.marked_finished()) latest.next = Next::kDone;
  const bool done = latest.next == Next::kDone;
  if (stopped && !done) latest.next = Next::kStopped;
  const std::string stage =
      live != 0 && !latest.busy_stage.empty() ? latest.busy_stage : latest.current().stage;
  RunStatus status{.run = run.dir(),
                   .id = run.manifest().id,
                   .job = run.manifest().job,
                   .description = describe_run(run),
                   .params = run.manifest().params,
                   .next = latest.next,
                   .stage = done ? "done" : stage,
                   .progress = done ? "done" : (jobs.empty() ? "not started" : describe_progress(latest)),
                   .share_done = done ? 1.0 : std::max(0.0, latest.share_done),
                   .rate = done ? 0 : latest.rate,
                   .purged = run.purged(),
                   .barred_hosts = barred_hosts(run.records_dir()),
                   .jobs = jobs.size() + count_past_jobs(run.records_dir()),
                   .live_jobs = live,
                   .live_cores = cores};
  if (!jobs.empty()) status.stages = latest.meters;
  if (in_full) {
    if (!run.purged()) status.disk_bytes = disk_bytes(run, jobs);
    status.core_hours = core_hours_held(run);
    if (const auto forecast = KeptForecast::of(run)) status.forecast_core_hours = forecast->total.core_hours;
    if (kind_of(run).makes_key() && (done || run.purged())) status.fingerprint = fingerprint_of_run(run);
    if (done || status.fingerprint) status.files = result_files(run);
    status.verdict = read_note(run.records_dir() / kCheckVerdictFile);
  }
  if (!run.durable_dir().empty()) status.durable = run.durable_dir().string();
  if (done) return status;
  if (latest.seconds_left >= 0) status.seconds_left = latest.seconds_left;
  if (latest.next == Next::kBigNode && latest.waits_until != 0)
    status.big_node_wait_seconds =
        static_cast<u64>(std::max(0.0, std::ceil(latest.waits_until - unix_seconds())));
  if (!error.empty()) status.last_error = error;
  status.stop_reason = stopped;
  return status;
}

}  // namespace pqrsa
