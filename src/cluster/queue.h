// A campaign's jobs in Slurm's queue, and the ways to change them. Use it under the campaign's lock.
#pragma once

#include <map>

#include "cluster/campaign.h"

namespace pqrsa {

enum class Stage { kPrimes, kTree, kBigNode, kStopped, kDone };

Stage stage_of(const Run& run);
// Whether jobs of this class are called for.
bool works_on(const CampaignClass& nodes, Stage stage);

// The sbatch commands that fill the empty places of a stage, as far as max_jobs allows, and the places that
// they fill. The classes take turns. `taken` are the places that have jobs, and `barred` those that get none.
struct Filling {
  Words command, places;
};
std::vector<Filling> plan_filling(const Campaign& campaign, const fs::path& folder, const std::string& run_id,
                                  Stage stage, const std::set<std::string>& taken,
                                  const std::function<bool(const std::string&)>& barred,
                                  const Words& options);

class Queue {
 public:
  // `own_id` is the job that asks, if one does.
  Queue(const Campaign& campaign, fs::path folder, const Run& run, std::string own_id);

  // Nothing if the class is gone from the description, or has fewer places now.
  const CampaignClass* class_of(const std::string& place) const;
  bool is_running(const std::string& place) const;
  // Whether any other job may still do the run some good.
  bool has_others() const;
  bool has_pending(const std::string& place) const;

  void add_successor(const std::string& place);
  // Returns how many jobs it queued. `own_place` counts as taken.
  u64 fill(Stage stage, const std::string& own_place, bool after_own);
  void withdraw(const std::function<bool(const std::string& place)>& unwanted);
  // The place's pending job begins no sooner than this, and on no barred node.
  void postpone(const std::string& place, double seconds);

 private:
  const Words& exclusion();
  void mark_unseen(const std::string& place, bool unseen) const;

  const Campaign& campaign_;
  fs::path folder_;
  const Run& run_;
  std::string own_id_;
  std::multimap<std::string, QueuedJob> jobs_;  // By place, without the one that asks.
  std::optional<Words> exclusion_;
};

}  // namespace pqrsa
