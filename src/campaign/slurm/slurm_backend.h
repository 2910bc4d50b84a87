// The real Slurm, as a job or `submit` sees and changes it.
#pragma once

#include "campaign/slurm/hook_loop.h"
#include "campaign/slurm/next_job.h"

namespace pqrsa {

// The Slurm job that this process runs in.

class OwnJob {
 public:
  // `clusters` are those on which the run has jobs. Throws outside a job.
  explicit OwnJob(const ClusterNames& clusters);

  const std::string& id() const { return job_.id; }  // As queued_jobs gives it.
  const std::string& cluster() const { return job_.cluster; }
  static u64 restarts();

  // These know nothing if Slurm does not answer.

  // What the ranks may use. Slurm's warning signal is only a second line of defence: it comes up to a minute
  // early, and not at all if the user's options replace it. `asked_seconds` is the job's time limit, if that
  // is known without Slurm.
  double usable_seconds(double asked_seconds = 0) const;
  std::optional<double> limit_seconds() const;
  std::string script() const;  // Its path, as it was submitted.
  // Fills in which job this is, and at its end whether Slurm or the user is ending it.
  void describe(Hook& hook) const;
  // A value from `scontrol show job`, up to the first space.
  std::string detail(const std::string& name) const;

  // Has Slurm write to the job's mail address when it ends, and gives it this name for the subject.
  void mail_at_end(const std::string& name) const;

  // Both have Slurm kill this job within seconds, so they come last. The first is as in postpone_job.
  void requeue(double seconds, const std::string& excluded) const;
  void requeue_held() const;

 private:
  bool is_dismissed() const;
  Words ask(const Words& command) const;
  Words field(const std::string& format) const;
  void restart(const std::string& verb) const;

  QueuedJob job_;
};

// The real Slurm and a real run, as next_actions sees and changes them.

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
  virtual void submit(const Action& action, RunStage stage);
  std::string exclusion(const std::string& place);

  const Campaign& campaign_;
  const RunView& run_;
  const OwnJob* own_;
  std::string place_;
  std::map<std::string, std::string> barred_nodes_;  // By cluster.
};

}  // namespace pqrsa
