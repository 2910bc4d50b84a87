// The few lines around next_actions: they look, act, and try again. Tests run them on a simulated Slurm.
#pragma once

#include "base/clock.h"
#include "campaign/slurm/next_job.h"

namespace pqrsa {

// Slurm, and a run's files.
class HookBackend {
 public:
  virtual ~HookBackend() = default;

  // Held from each look to the end of the actions that follow from it.
  virtual std::shared_ptr<void> lock() = 0;
  // All but the endings, the jobs and the failures.
  virtual Observation look() = 0;
  virtual std::optional<JobStatus> status_of(const std::string& attempt) = 0;
  // These two throw if they fail. Slurm may have acted all the same.
  virtual std::vector<QueuedJob> queue() = 0;
  virtual void perform(const Action& action, const Observation& seen) = 0;

  virtual double now() { return steady_seconds(); }
  virtual void pause(double seconds) { sleep_seconds(seconds); }
};

struct HookResult {
  std::optional<Action> ranks;  // If they are to run.
  std::optional<Error> error;
  u64 queued = 0, held = 0;  // The run's new jobs.
};

HookResult run_hook(HookBackend& site, const Campaign& campaign, const Hook& own);

}  // namespace pqrsa
