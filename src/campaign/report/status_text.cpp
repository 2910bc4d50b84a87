// A run's status as `pqrsa status` prints it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/json.h"
#include "base/units.h"
#include "campaign/report/status.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

constexpr u64 kMostIdsShown = 8;

std::string labelled(const std::string& label, const std::string& text) {
  return fmt::format("{:<9} {}\n", label + ":", printable(text));
}

std::string advice(const RunStatus& status) {
  const auto has_job = [&](const char* state) {
    return std::ranges::count(status.slurm_jobs, state, &SlurmJob::state) != 0;
  };
  if (status.next == Next::kDone) return "nothing";
  if (status.next == Next::kBigNode) return "the large-memory node";
  if (status.next == Next::kWork) {
    if (status.after) return "wait for " + *status.after;
    if (status.live_jobs > 0 || has_job("running")) return "wait";
    if (has_job("pending")) return "wait for the queued jobs";
  }
  if (status.submitted) {
    return status.next == Next::kWork && status.slurm_error
               ? "wait if squeue shows its jobs, or else repeat the submit command"
               : "to go on, repeat the submit command";
  }
  return "pqrsa resume " + (status.run.empty() ? "RUN" : status.run) +
         (status.purged ? " --durable " + status.durable.value() : "");
}

std::string cost_line(const RunStatus& status) {
  std::string text = format_amount(status.core_hours.value_or(0)) + " core-hours";
  if (status.max_core_hours) {
    text += fmt::format(", {:.0f}% of the cap of {}",
                        std::floor(100 * status.core_hours.value_or(0) / real(*status.max_core_hours)),
                        format_count(*status.max_core_hours));
  }
  if (status.forecast_core_hours)
    text += "; the forecast for the whole run was " + format_amount(*status.forecast_core_hours);
  return status.core_hours ? labelled("used", text) : "";
}

std::string projection_line(const RunStatus& status) {
  if (!status.projected_core_hours) return "";
  const double total = *status.projected_core_hours, cap = real(status.max_core_hours.value_or(UINT64_MAX));
  std::string text = format_amount(total) + " core-hours, projected from the speed so far";
  if (total > cap)
    text += fmt::format("; that passes the cap at {:.0f}% of the work", std::floor(100 * cap / total));
  return labelled("in all", text);
}

// Jobs that wait for one reason share a line.
std::string queue_lines(const RunStatus& status) {
  std::map<std::string, std::vector<std::string>> ids;
  for (const SlurmJob& job : status.slurm_jobs) {
    const std::string nodes = job.place.substr(0, job.place.find('.'));
    ids[fmt::format("{}{}{}{}", job.state, job.reason.empty() ? "" : " (" + job.reason + ")",
                    nodes.empty() ? "" : ", " + nodes, job.cluster.empty() ? "" : " on " + job.cluster)]
        .push_back(job.id);
  }
  std::string lines;
  for (auto group = ids.rbegin(); group != ids.rend(); ++group) {
    const std::vector<std::string>& all = group->second;
    const u64 shown = std::min<u64>(all.size(), kMostIdsShown);
    lines += labelled(
        "slurm", fmt::format("{} {}: job{} {}{}", all.size(), group->first, all.size() == 1 ? "" : "s",
                             fmt::join(std::span(all).first(shown), " "), shown < all.size() ? " ..." : ""));
  }
  if (status.slurm_error) return lines + labelled("slurm", "the queue is not known: " + *status.slurm_error);
  return lines.empty() && status.submitted && !status.after && status.next != Next::kDone
             ? labelled("slurm", "no job is queued")
             : lines;
}

std::string result_lines(const RunStatus& status) {
  std::string lines;
  std::vector<std::string> to_back_up, doomed;
  bool has_seed = false, backup_is_in_run = false;
  for (const ResultFile& file : status.files) {
    lines += labelled("file", fmt::format("{} ({}, {})", file.path, file.kind, format_size(file.bytes)));
    if (file.back_up) to_back_up.push_back(file.path);
    if (file.in_run) doomed.push_back(file.path);
    has_seed = has_seed || file.kind == "seed";
    backup_is_in_run = backup_is_in_run || (file.back_up && file.in_run);
  }
  if (status.fingerprint) {
    if (!has_seed) to_back_up.emplace_back("the seed, which is not where keygen had it");
    lines += labelled("key", "fingerprint " + *status.fingerprint);
  }
  if (!to_back_up.empty()) lines += labelled("back up", fmt::format("{}", fmt::join(to_back_up, " and ")));
  if (status.next != Next::kDone || status.purged) return lines;
  if (!status.durable) doomed.emplace_back("the timings");
  std::string text = doomed.empty() ? "would take nothing that you need"
                                    : fmt::format("would take {}", fmt::join(doomed, ", "));
  if (status.fingerprint) {
    text += backup_is_in_run || !status.durable
                ? "; `pqrsa restore` makes key.pub again from the backup"
                : fmt::format("; `pqrsa restore {} {}` makes the key again", *status.durable, status.run);
  }
  return lines + labelled("a purge", text);
}

Json status_json(const RunStatus& status) {
  Json json = status;
  const auto null_if_empty = [&](const char* name, const auto&) { json.emplace(name, nullptr); };
  visit_fields(std::type_identity<RunStatus>(), status, null_if_empty);
  return json;
}

std::string status_lines(const RunStatus& status) {
  std::string lines =
      labelled("run", status.run) + labelled("job", status.description) +
      labelled("progress", status.progress) +
      labelled("jobs", fmt::format("{} so far, {} running on {} cores", status.jobs, status.live_jobs,
                                   status.live_cores)) +
      queue_lines(status) + cost_line(status) + projection_line(status) +
      labelled("next", (status.purged && status.fingerprint ? "key.pub is gone; " : "") + advice(status));
  if (status.purged) lines += labelled("purged", "only " + status.durable.value() + " is left");
  if (status.disk_bytes) lines += labelled("disk", format_size(*status.disk_bytes));
  if (status.stop_reason) lines += labelled("stopped", *status.stop_reason);
  for (const auto& [host, reason] : status.barred_hosts)
    lines += labelled("barred", fmt::format("{}, since {}", host, reason));
  if (status.last_error && status.last_error != status.stop_reason)
    lines += labelled("error", *status.last_error);
  std::istringstream verdict(status.verdict.value_or(""));
  for (std::string line; std::getline(verdict, line);) lines += labelled("verdict", line);
  return lines + result_lines(status);
}

}  // namespace

std::string format_statuses(const std::vector<RunStatus>& runs, bool as_json) {
  if (runs.size() == 1) return as_json ? to_text(status_json(runs[0]), 2) + "\n" : status_lines(runs[0]);
  Json each = Json::array();
  std::string lines;
  std::map<std::string, double> used;  // By ID, since a run may be named twice.
  bool complete = true;
  for (const RunStatus& status : runs) {
    each.push_back(status_json(status));
    lines += status_lines(status) + "\n";
    used[status.id] = status.core_hours.value_or(0);
    complete = complete && status.core_hours;
  }
  double total = 0;
  for (const auto& entry : used) total += entry.second;
  if (as_json)
    return to_text(Json{{"runs", each}, {"core_hours", complete ? Json(total) : Json()}}, 2) + "\n";
  return lines +
         labelled("total", fmt::format("{}{} core-hours", complete ? "" : "at least ", format_amount(total)));
}

}  // namespace pqrsa
