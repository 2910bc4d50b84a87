// Starts a job on all ranks: rank 0 finds or creates the run, and then each rank opens it.
#pragma once

#include "cli/options.h"
#include "store/run.h"

namespace pqrsa {

struct PreparedRun {
  Run run;
  bool temporary = false;   // Removed however the job ends.
  bool disposable = false;  // Removed once it has reached its verdict.
  bool was_finished = run.finished();
  std::shared_ptr<const File> pipe;
};

// `prepare` runs on rank 0 alone, and is told whether all ranks share one node.
// Rank 0 reports any failure and returns the job's status; the others return Status::kDone.
Status launch(const Given& given, const std::function<PreparedRun(bool one_node)>& prepare);

// A new private directory for a job that one process does without --run.
fs::path temporary_run_dir();

// This rank's threads and memory, where the user left them open.
Settings with_resources(Settings settings);

}  // namespace pqrsa
