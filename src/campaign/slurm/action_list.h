// The actions that next_actions has chosen so far, and the queue and the accounts as those would leave them.
//
// Some sites allow no sbatch on their nodes. So `submit` also queues a reserve: held jobs for the places of
// later stages, which a node needs only to release. The first node that can submit withdraws them.
#pragma once

#include "campaign/slurm/campaign.h"
#include "campaign/slurm/next_job.h"

namespace pqrsa {

// What a campaign's jobs have cost and achieved, as their places' accounts keep it. It reads no file.

// Accounts for the place's last job, which last said `job`, if anything. With no exit status, it was killed
// or cancelled. `until` is when it ended, if that is known.
void settle_account(SlotUsage& account, const Campaign& campaign, const std::string& place,
                    const JobStatus* job, std::optional<Status> status, std::optional<double> until);

// The part of the cap that a search for primes must leave.
double core_hours_for_tree(const Campaign& campaign);

// What a job of this many cores may have of the core-hour cap.
struct CoreHourAllowance {
  double seconds = 0;  // Zero if too little is left.
  bool spent = false;  // And no running job will give any back.
  double left_core_hours = 0;
};
CoreHourAllowance grant_time(const Campaign& campaign, const PlaceAccounts& accounts, RunStage stage,
                             u64 cores, double usable_seconds);

// Why the run stops, with the smaller key that can still be finished.
std::string about_spent_cap(const Campaign& campaign, const Observation& seen,
                            const CoreHourAllowance& grant);

// The list of actions.

class ActionList {
 public:
  // A submitted job begins by releasing the jobs that Slurm holds.
  ActionList(const Campaign& campaign, const Hook& own, const Observation& seen);

  std::vector<Action> take() { return std::move(actions_); }

  // False if it has failed before. failure() then says why, and refusal() too if it would have queued a job.
  bool add(Action action);
  const std::string& failure() const { return failure_; }
  const std::string& refusal() const { return refusal_; }

  const PlaceAccounts& accounts() const { return accounts_; }
  const SlotUsage& account(const std::string& place) const;
  bool record(const std::string& place, std::function<void(SlotUsage&)> edit);

  // These leave out the job that asks, and the reserve.
  bool is_running(const std::string& place) const;
  bool has_pending(const std::string& place) const;
  bool has_dependents() const;  // A job waits for another to end.
  // Whether any job may still do the run some good, or do that to this stage. Helpers cannot, alone.
  bool has_others(std::optional<RunStage> stage = std::nullopt) const;

  // These return whether the job is in the queue.
  bool submit(Action action);
  bool add_successor(double seconds);
  // The place of a job that asks counts as taken, unless that job `leaves`. The new jobs then wait for it.
  void fill(RunStage stage, bool leaves);
  void reserve(RunStage stage);

  // Of the jobs that have not begun.
  bool withdraw(const std::function<bool(const QueuedJob&)>& unwanted);
  bool withdraw_reserve();
  void postpone(const std::string& place, double seconds);
  // This job. With no delay, it joins the reserve.
  bool requeue(std::optional<double> seconds);

 private:
  using Jobs = std::vector<QueuedJob>;

  Places taken() const;
  Jobs own_and_running(const std::function<bool(const std::string& place)>& awaited) const;
  bool is_barred(const std::string& place);
  void submit_all(Words places, bool held, bool after_own);
  bool cancel(Jobs& jobs, const std::function<bool(const QueuedJob&)>& unwanted);

  const Campaign& campaign_;
  const Hook& own_;
  const Observation& seen_;
  PlaceAccounts accounts_;
  Jobs jobs_, reserve_;
  u64 entries_;  // All that the run has in the queue.
  std::vector<Action> actions_;
  std::string failure_, refusal_;
};

}  // namespace pqrsa
