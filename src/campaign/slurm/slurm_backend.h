// The real Slurm and a real run, as next_actions sees and changes them.
#pragma once

#include "campaign/slurm/hook_loop.h"
#include "campaign/slurm/own_job.h"

namespace pqrsa {

// Of a job's sbatch, which must leave time for a requeue.
constexpr double kJobSbatchSeconds = 20;

// The run's jobs, each with its place.
std::vector<QueuedJob> jobs_of_run(const RunView& run, const std::vector<QueuedJob>& all);

class SlurmBackend : public HookBackend {
 public:
  // `own` is the job that asks, if one does. Otherwise the caller holds the campaign's lock. A template's
  // campaign has no folder.
  SlurmBackend(const Campaign& campaign, const RunView& run, const OwnJob* own, std::string place)
      : campaign_(campaign), run_(run), own_(own), place_(std::move(place)) {}

  std::shared_ptr<void> lock() override;
  Observation look() override;
  std::optional<JobStatus> status_of(const std::string& attempt) override;
  std::vector<QueuedJob> queue() override;
  void perform(const Action& action, const Observation& seen) override;

 private:
  virtual void submit(const Action& action, Stage stage);
  std::string exclusion(const std::string& place);

  const Campaign& campaign_;
  const RunView& run_;
  const OwnJob* own_;
  std::string place_;
  std::map<std::string, std::string> barred_nodes_;  // By cluster.
};

}  // namespace pqrsa
