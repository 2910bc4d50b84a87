// Starts a job on all ranks: rank 0 finds or creates the run, and then each rank opens it.
#pragma once

#include "cli/options.h"
#include "cli/resources.h"
#include "cli/run_access.h"
#include "run/life.h"

namespace pqrsa {

struct PreparedRun {
  TrustedRun run;
  Lifetime lifetime = Lifetime::kKept;
  bool was_finished = run.finished();
  std::shared_ptr<const File> pipe;
  std::shared_ptr<std::vector<std::string>> lost;  // As in JobSetup.
  std::function<std::optional<PreparedRun>()>
      then;  // A job that the same ranks do next, if this one is done.
};

// It runs on rank 0 alone, and is told whether all ranks share one node.
using Preparation = std::function<PreparedRun(bool one_node)>;

// For a run other than a key's. Throws if its inputs have changed, or it is finished and its output is gone
// or changed.
bool is_finished(const PreparedRun& prepared);

// Rank 0 reports any failure and returns the job's status; the others return Status::kDone.
Status launch(const Given& given, const Preparation& prepare);

}  // namespace pqrsa
