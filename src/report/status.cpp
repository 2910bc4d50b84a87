#include "report/status.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/units.h"
#include "engine/notices.h"
#include "engine/progress.h"
#include "formats/table.h"

#include "formats/key_file.h"

namespace pqrsa {

namespace {

constexpr double kMostDiskSeconds = 0.25;

// The latest job's view, with the furthest meters and the summed rates of those that run.
JobStatus combined(const std::vector<JobStatus>& jobs) {
  if (jobs.empty()) return {.meters = {{.stage = "new", .total = 1}}};
  JobStatus all = jobs.back();
  for (const JobStatus& job : jobs) {
    for (u64 i = 0; job.running && i < std::min(all.meters.size(), job.meters.size()); ++i)
      all.meters[i].done = std::max(all.meters[i].done, job.meters[i].done);
  }
  const Meter& meter = all.current();
  all.rate = 0;
  for (const JobStatus& job : jobs)
    all.rate += job.running && job.current().stage == meter.stage ? job.rate : 0;
  all.seconds_left = all.rate > 0 ? real(meter.total - meter.done) / all.rate : -1;
  return all;
}

// A run that is too large to measure now has been measured by its jobs.
Json disk_bytes(const RunView& run, const std::vector<JobStatus>& jobs) {
  if (const std::optional<u64> bytes = disk_used_bytes(run.dir(), kMostDiskSeconds)) return *bytes;
  const auto latest = std::ranges::max_element(jobs, {}, &JobStatus::disk_measured);
  return latest == jobs.end() || latest->disk_measured == 0 ? Json() : Json(latest->disk_bytes);
}

// As far as their headers show.
bool key_files_match(const RunView& run) {
  try {
    const Json open = read_header(File::open(run.dir() / kPublicKeyFile), Status::kUsage).fields.json();
    if (open.value("params", Json()) != run.manifest().params) return false;
    const Json secret = read_header(File::open(run.dir() / kSecretKeyFile), Status::kUsage).fields.json();
    return secret.value("fingerprint", "") == open.value("fingerprint", "") &&
           secret.value("seed_check", "") == run.manifest().seed_check;
  } catch (const Error& error) {
    return error.status() != Status::kUsage;  // Only its owner can read key.sec.
  }
}

}  // namespace

std::string describe_run(const RunView& run) {
  const Manifest& manifest = run.manifest();
  if (manifest.job == "multiply") return "product into " + manifest.params.at("out").get<std::string>();
  return manifest.job == "keygen" ? KeyParams::from_json(manifest.params).describe() : manifest.job;
}

Json run_status(const RunView& run, bool with_disk) {
  std::vector<JobStatus> jobs = read_recent_statuses(run.records_dir());
  std::ranges::sort(jobs, {}, &JobStatus::updated);
  u64 live = 0, cores = 0;
  std::string error;
  for (JobStatus& job : jobs) {
    job.running = job.alive();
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
  if (latest.next == "stopped") latest.next = "work";
  if (run.manifest().makes_key()) {
    const bool has_files =
        !run.purged() && file_exists(run.dir() / kPublicKeyFile) && file_exists(run.dir() / kSecretKeyFile);
    const bool has_key = has_files && key_files_match(run);
    if (has_files && !has_key) error = "key.pub and key.sec are not both this run's key; see `pqrsa check`";
    if (has_key) latest.next = "done";
    if (!has_key && latest.next == "done") latest = {.meters = {{.stage = "key", .total = 1}}};
  }
  if (!run.manifest().makes_key() && run.marked_finished()) latest.next = "done";
  const bool done = latest.next == "done";
  if (stopped && !done) latest.next = "stopped";
  const Meter& meter = latest.current();
  return {{"run", run.dir().string()},
          {"id", run.manifest().id},
          {"job", run.manifest().job},
          {"description", describe_run(run)},
          {"params", run.manifest().params},
          {"next", latest.next},
          {"big_node_wait_seconds",
           latest.next == "big-node" && latest.waits_until != 0
               ? Json(static_cast<u64>(std::max(0.0, std::ceil(latest.waits_until - unix_seconds()))))
               : Json()},
          {"stage", done ? "done" : meter.stage},
          {"share_done", done || meter.total == 0 ? 1.0 : real(meter.done) / real(meter.total)},
          {"progress", done ? "done" : (jobs.empty() ? "not started" : describe_progress(latest))},
          {"seconds_left", latest.seconds_left < 0 || done ? Json() : Json(latest.seconds_left)},
          {"stages", jobs.empty() ? Json::array() : Json(latest.meters)},
          {"rate", done ? 0 : latest.rate},
          {"purged", run.purged()},
          {"disk_bytes", with_disk && !run.purged() ? disk_bytes(run, jobs) : Json()},
          {"durable", run.durable_dir().empty() ? Json() : Json(run.durable_dir().string())},
          {"stop_reason", stopped && !done ? Json(*stopped) : Json()},
          {"barred_hosts", barred_hosts(run.records_dir())},
          {"jobs", jobs.size() + count_past_jobs(run.records_dir())},
          {"live_jobs", live},
          {"live_cores", cores},
          {"last_error", error.empty() || done ? Json() : Json(error)}};
}

std::string format_status(const Json& status) {
  const auto text = [&](const char* field) { return status.at(field).get<std::string>(); };
  const u64 live = status.at("live_jobs");
  const bool purged = status.at("purged");
  const std::string resume = "pqrsa resume " + (text("run").empty() ? "RUN" : text("run")) +
                             (purged ? " --durable " + text("durable") : "");
  std::string next = "nothing";
  if (text("next") == "big-node") next = "the large-memory node";
  const bool submitted = !status.at("durable").is_null() && file_exists(fs::path(text("durable")) / "slurm");
  if (text("next") == "work" && live > 0) next = "wait";
  if (text("next") == "work" && live == 0)
    next = submitted ? "wait if squeue shows its jobs, or else repeat the submit command" : resume;
  if (text("next") == "stopped") next = submitted ? "to go on, repeat the submit command" : resume;
  std::string lines = fmt::format(
      "run:      {}\njob:      {}\nprogress: {}\njobs:     {} so far, {} running on {} cores\nnext:     {}\n",
      text("run"), text("description"), text("progress"), status.at("jobs").get<u64>(), live,
      status.at("live_cores").get<u64>(), next);
  if (purged) lines += "purged:   only " + text("durable") + " is left\n";
  if (!status.at("disk_bytes").is_null()) lines += "disk:     " + format_size(status.at("disk_bytes")) + "\n";
  if (!status.at("stop_reason").is_null()) lines += "stopped:  " + text("stop_reason") + "\n";
  for (const auto& [host, reason] : status.at("barred_hosts").items())
    lines += fmt::format("barred:   {}, since {}\n", printable(host), printable(reason));
  if (!status.at("last_error").is_null() && status.at("last_error") != status.at("stop_reason"))
    lines += "error:    " + text("last_error") + "\n";
  return lines;
}

}  // namespace pqrsa
