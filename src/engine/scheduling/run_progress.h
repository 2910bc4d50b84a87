// How much of a whole run is done, by all its jobs.
//
// Each stage weighs what its tasks cost. A stage that counts like things, such as primes, is as far as its
// meter. For any other, each job adds up the tasks that it has done, and posts that sum in the work folder,
// so that the sum goes when the work does.
#pragma once

#include <map>

#include "engine/scheduling/job.h"
#include "engine/scheduling/task.h"

namespace pqrsa {

// What tasks take, as one number each, so that progress can weigh them against each other. It is in seconds
// of a typical core. Only their ratios are used, so nothing is measured: a job's own pace turns them into
// time.
struct EffortScale {
  u64 threads = 1;  // That wait while a task reads and writes.
  std::map<std::string_view, double> item_seconds;

  double of(const Cost& cost) const;
};

using EffortByStage = std::map<std::string, double>;

// Of all that it takes to make this node from nothing.
EffortByStage effort_of_graph(const Node& goal, const EffortScale& scale);

class RunProgress {
 public:
  RunProgress(const Job& job, const fs::path& run_dir, const std::string& job_id);

  // The first call counts.
  void weigh(const Fleet& fleet);
  bool weighed() const { return scale_.has_value(); }
  void credit(const Task& task);
  // All that was credited is saved, and so may be posted.
  void secure();

  // Posts this job's sums, and now and then reads those of the others. A failure only makes progress lag.
  void share_with_others(double now, const std::vector<StageProgress>& meters);

  bool counts(const StageProgress& meter) const {
    return weights_.empty() || (!meter.unit.empty() && !job_.survey_often);
  }
  // Both are shares of the whole run. `added` has the work that this job has added to each meter as `done`.
  double share_done(const std::vector<StageProgress>& meters) const;
  double share_added(const std::vector<StageProgress>& added) const;

 private:
  double weighted(const std::vector<StageProgress>& meters,
                  const std::function<double(const std::string&)>& tallied) const;
  void read_others();

  const Job& job_;
  fs::path path_;
  std::optional<EffortScale> scale_;
  EffortByStage weights_;  // Empty if the job has no outline.
  std::map<std::string, double> added_, own_, saved_,
      others_;  // Shares of each stage. The first never falls.
  bool changed_ = false, listed_ = false;
  double next_read_ = 0;
};

}  // namespace pqrsa
