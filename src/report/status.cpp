#include "report/status.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/units.h"
#include "engine/progress.h"
#include "store/key_file.h"

namespace pqrsa {

std::string describe_run(const Run& run) {
  const Manifest& manifest = run.manifest();
  if (manifest.job == "multiply") return "product into " + manifest.params.at("out").get<std::string>();
  return manifest.job == "keygen" ? KeyParams::from_json(manifest.params).describe() : manifest.job;
}

Json run_status(const Run& run) {
  std::vector<JobStatus> jobs = read_job_statuses(run.dir());
  u64 live = 0, cores = 0;
  for (JobStatus& job : jobs) {
    job.running = job.alive();
    live += job.running ? 1 : 0;
    cores += job.running ? job.cores : 0;
  }
  JobStatus latest;
  latest.meters = {{.stage = "new", .total = 1}};
  if (!jobs.empty()) latest = std::ranges::max(jobs, {}, [](const JobStatus& job) { return job.updated; });
  if (!latest.running) {
    latest.rate = 0;
    latest.seconds_left = -1;
  }
  if (run.manifest().job == "keygen") {
    const bool has_key = file_exists(run.dir() / kPublicKeyFile) && file_exists(run.dir() / kSecretKeyFile);
    if (has_key) latest.next = "done";
    if (!has_key && latest.next == "done") latest = {.meters = {{.stage = "key", .total = 1}}};
  }
  if (run.finished()) latest.next = "done";
  const bool done = latest.next == "done";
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
          {"jobs", jobs.size()},
          {"live_jobs", live},
          {"live_cores", cores},
          {"last_error", latest.error.empty() || done ? Json() : Json(latest.error)}};
}

std::string format_status(const Json& status) {
  const auto text = [&](const char* field) { return status.at(field).get<std::string>(); };
  const u64 live = status.at("live_jobs");
  std::string next = "nothing";
  if (text("next") == "big-node") next = "the large-memory node";
  if (text("next") == "work") next = live > 0 ? "wait" : "pqrsa resume " + text("run");
  std::string lines = fmt::format(
      "run:      {}\njob:      {}\nprogress: {}\njobs:     {} so far, {} running on {} cores\nnext:     {}\n",
      text("run"), text("description"), text("progress"), status.at("jobs").get<u64>(), live,
      status.at("live_cores").get<u64>(), next);
  if (!status.at("last_error").is_null()) lines += "error:    " + text("last_error") + "\n";
  return lines;
}

}  // namespace pqrsa
