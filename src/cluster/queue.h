// A campaign's jobs in Slurm's queue, and the ways to change them. Use it under the campaign's lock.
//
// Some sites allow no sbatch on their nodes. So `submit` also queues a reserve: held jobs for the places of
// later stages, which a node needs only to release. The first node that can submit withdraws them.
#pragma once

#include <map>

#include "cluster/filling.h"
#include "cluster/own_job.h"

namespace pqrsa {

class Queue {
 public:
  // `own` is the job that asks, if one does.
  Queue(const Campaign& campaign, fs::path folder, const RunView& run, const OwnJob* own);

  bool is_running(const std::string& place) const;
  bool has_pending(const std::string& place) const;
  // Whether any other job may still do the run some good, or do that to this stage. Helpers cannot, alone.
  bool has_others(std::optional<Stage> stage = std::nullopt) const;

  // These three go on past an sbatch that is refused, and leave the reason in refusal(). The counts are of
  // the jobs that they queued. `own_place` counts as taken.
  void add_successor(const std::string& place);
  u64 fill(Stage stage, const std::string& own_place, bool after_own);
  u64 reserve(Stage stage);
  const std::string& refusal() const { return refusal_; }

  // Of the jobs that have not begun.
  void withdraw(const std::function<bool(const std::string& place, JobState)>& unwanted);
  void withdraw_reserve();
  // The place's pending job begins no sooner than this, and on no barred node.
  void postpone(const std::string& place, double seconds);
  // The nodes that the place's jobs must avoid, as Slurm takes them. Empty unless some are barred.
  std::string exclusion(const CampaignClass& nodes);

 private:
  Places taken() const;
  std::string running_searches() const;
  u64 submit(const Words& places, const Words& options, bool after_own, bool with_arrays);
  void release_reserve(const std::string& place);

  const Campaign& campaign_;
  fs::path folder_;
  const RunView& run_;
  const OwnJob* own_;
  std::multimap<std::string, QueuedJob> jobs_, reserve_;  // By place, without the one that asks.
  std::map<std::string, std::string> barred_nodes_;       // By cluster.
  std::set<std::string> known_ids_;                       // Of all that have been seen or queued.
  std::string refusal_;
};

}  // namespace pqrsa
