// How much of a whole run is done, by all its jobs.
//
// Each stage weighs what a forecast says of it. A stage that counts like things, such as primes, is as far as
// its meter. For any other, each job adds up the tasks that it has done, and posts that sum in the work
// folder, so that the sum goes when the work does.
#pragma once

#include <map>

#include "engine/scheduling/job.h"
#include "engine/scheduling/task.h"

namespace pqrsa {

// Only the ratios of these seconds are used: a job's own pace turns them into time.
struct ProgressWeights {
  std::map<std::string, double>
      stage_seconds;  // Of the whole run. Empty if its meters weigh what they count.
  std::function<double(const Task&)> task_seconds;
};
using WeighRun = std::function<ProgressWeights(const Fleet&)>;

class RunProgress {
 public:
  RunProgress(const Job& job, WeighRun weigh, const fs::path& run_dir, const std::string& job_id);

  // The first call counts.
  void weigh(const Fleet& fleet);
  bool weighed() const { return !weigh_; }
  void credit(const Task& task);
  // All that was credited is saved, and so may be posted.
  void secure();

  // Posts this job's sums, and now and then reads those of the others. A failure only makes progress lag.
  void share_with_others(double now, const std::vector<StageProgress>& meters);

  bool counts(const StageProgress& meter) const {
    return weights_.stage_seconds.empty() || (!meter.unit.empty() && !job_.survey_often);
  }
  // Both are shares of the whole run. `added` has the work that this job has added to each meter as `done`.
  double share_done(const std::vector<StageProgress>& meters) const;
  double share_added(const std::vector<StageProgress>& added) const;

 private:
  double weighted(const std::vector<StageProgress>& meters,
                  const std::function<double(const std::string&)>& of_tasks) const;
  void read_others();

  const Job& job_;
  fs::path path_;
  WeighRun weigh_;  // Until it has been called.
  ProgressWeights weights_;
  std::map<std::string, double> added_, own_, saved_,
      others_;  // Shares of each stage. The first never falls.
  bool changed_ = false, listed_ = false;
  double next_read_ = 0;
};

}  // namespace pqrsa
