// A run's status as `pqrsa status` prints it.
#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "formats/table.h"
#include "report/status.h"

namespace pqrsa {
namespace {

std::string advice(const RunStatus& status) {
  if (status.next == Next::kDone) return "nothing";
  if (status.next == Next::kBigNode) return "the large-memory node";
  if (status.next == Next::kWork && status.live_jobs > 0) return "wait";
  if (status.durable && file_exists(fs::path(*status.durable) / "slurm")) {
    return status.next == Next::kWork ? "wait if squeue shows its jobs, or else repeat the submit command"
                                      : "to go on, repeat the submit command";
  }
  return "pqrsa resume " + (status.run.empty() ? "RUN" : status.run) +
         (status.purged ? " --durable " + status.durable.value() : "");
}

}  // namespace

std::string format_status(const RunStatus& status, bool as_json) {
  if (as_json) {
    Json json = status;
    const auto null_if_empty = [&](const char* name, const auto&) { json.emplace(name, nullptr); };
    visit_fields(std::type_identity<RunStatus>(), status, null_if_empty);
    return to_text(json, 2) + "\n";
  }
  std::string lines = fmt::format(
      "run:      {}\njob:      {}\nprogress: {}\njobs:     {} so far, {} running on {} cores\nnext:     {}\n",
      status.run, status.description, status.progress, status.jobs, status.live_jobs, status.live_cores,
      advice(status));
  if (status.purged) lines += "purged:   only " + status.durable.value() + " is left\n";
  if (status.disk_bytes) lines += "disk:     " + format_size(*status.disk_bytes) + "\n";
  if (status.stop_reason) lines += "stopped:  " + *status.stop_reason + "\n";
  for (const auto& [host, reason] : status.barred_hosts)
    lines += fmt::format("barred:   {}, since {}\n", printable(host), printable(reason));
  if (status.last_error && status.last_error != status.stop_reason)
    lines += "error:    " + *status.last_error + "\n";
  return lines;
}

}  // namespace pqrsa
