// `pqrsa plan --simulate`: a proposal's jobs, one after another, in virtual time. It reads no clock and no
// file, so the same rates always give the same run.
#pragma once

#include "campaign/forecast/simulated_job.h"

namespace pqrsa {

// What `plan --simulate --json` prints.
struct Simulation {
  bool simulation = true;
  std::string job, description;
  std::optional<double> preempt_seconds;
  std::vector<SimulatedStage> stages;
  SimulatedStage total{"total"};
  u64 jobs = 0, checkpoints = 0;
  u64 scratch_bytes = 0, files = 0, local_disk_bytes = 0;  // The most at once. The last is of one rank.
  double most_unsaved_seconds = 0;
  double forecast_seconds = 0;  // Without preemption.
  std::vector<std::string> assumptions;

  // Each job is killed without warning after `preempt_seconds`. Throws if the run cannot fit, or fails.
  static Simulation of(Proposal proposal, const std::vector<Rates>& rates,
                       std::optional<double> preempt_seconds = {});
  std::string text() const;
};
PQRSA_RECORD(Simulation, simulation, job, description, preempt_seconds, stages, total, jobs, checkpoints,
             scratch_bytes, files, local_disk_bytes, most_unsaved_seconds, forecast_seconds, assumptions)

}  // namespace pqrsa
