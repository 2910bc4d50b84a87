// The commands that follow and time a run.
#include <fmt/format.h>

#include "campaign/launch/durable_dirs.h"
#include "campaign/report/report.h"
#include "campaign/report/timings.h"
#include "campaign/slurm/queue_status.h"
#include "cli/commands.h"

namespace pqrsa {

Status status_command(const Invocation& invocation) {
  Words paths = invocation.repeats.at("RUN");
  paths.insert(paths.begin(), invocation.argument("RUN"));
  std::vector<RunStatus> runs;
  for (const std::string& path : paths) {
    // Of several runs, those that are there know their own durable directories.
    const bool knows = paths.size() > 1 && RunView::exists(path);
    runs.push_back(full_status(path, knows ? fs::path() : durable_for(invocation, path)));
  }
  fmt::print("{}", format_statuses(runs, invocation.has("--json")));
  return Status::kDone;
}

// One durable directory cannot be that of several runs.
Status report_command(const Invocation& invocation) {
  const std::vector<std::string>& others = invocation.repeats.at("RUN");
  if (!others.empty() && !invocation.settings.durable_dir.empty()) {
    throw Error(Status::kUsage, invocation.given.at("durable").origin + " cannot serve several runs",
                "leave it out, and name a purged run by its durable directory");
  }
  std::vector<Timings> runs{
      sum_timings(RunView::find(invocation.argument("RUN"), invocation.settings.durable_dir))};
  for (const std::string& other : others) runs.push_back(sum_timings(RunView::find(other, {})));
  fmt::print("{}",
             format_report(std::move(runs), invocation.argument("--format"), invocation.argument("--table")));
  return Status::kDone;
}

}  // namespace pqrsa
