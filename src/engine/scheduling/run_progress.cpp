#include "engine/scheduling/run_progress.h"

#include <algorithm>
#include <cmath>

#include "storage/files/system.h"

namespace pqrsa {
namespace {

constexpr const char* kProgressFolder = "work/tallies";
constexpr double kFilesReadPerSecond = 5;

struct PostedProgress {
  std::map<std::string, double> shares;
};
PQRSA_RECORD(PostedProgress, shares)

double share_in(const std::map<std::string, double>& shares, const std::string& stage) {
  const auto found = shares.find(stage);
  return found == shares.end() ? 0 : found->second;
}

}  // namespace

RunProgress::RunProgress(const Job& job, WeighRun weigh, const fs::path& run_dir, const std::string& job_id)
    : job_(job), path_(run_dir / kProgressFolder / (job_id + ".json")), weigh_(std::move(weigh)) {}

void RunProgress::weigh(const Fleet& fleet) {
  if (weighed()) return;
  weights_ = std::exchange(weigh_, {})(fleet);
  if (!weights_.stage_seconds.empty()) read_others();
}

void RunProgress::credit(const Task& task) {
  const double whole = share_in(weights_.stage_seconds, task.stage);
  if (whole == 0) return;
  const double share = weights_.task_seconds(task) / whole;
  added_[task.stage] += share;
  own_[task.stage] += share;
}

void RunProgress::secure() {
  changed_ = changed_ || saved_ != own_;
  saved_ = own_;
}

void RunProgress::read_others() {
  try {
    const std::vector<fs::path> paths = list_folder(path_.parent_path());
    const bool listed = std::ranges::binary_search(paths, path_);
    if (std::exchange(listed_, listed) && !listed) saved_ = own_ = {};  // The run was purged.
    others_.clear();
    for (const fs::path& path : paths) {
      if (path == path_ || path.extension() != ".json") continue;
      const auto posted =
          Document::read<PostedProgress>(read_unsynced(path).value_or("")).value_or(PostedProgress());
      for (const auto& [stage, share] : posted.shares) others_[stage] += share;
    }
    next_read_ += real(paths.size()) / kFilesReadPerSecond;
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the tasks will tell of it.
  }
}

void RunProgress::share_with_others(double now, const std::vector<StageProgress>& meters) {
  if (weights_.stage_seconds.empty()) return;
  if (now >= next_read_) {
    next_read_ = now;
    read_others();
  }
  PostedProgress posted{saved_};
  for (const StageProgress& meter : meters) {
    if (counts(meter)) posted.shares.erase(meter.stage);
  }
  if (!std::exchange(changed_, false) || posted.shares.empty()) return;
  if (!listed_) system_calls().mkdir(path_.parent_path());  // Never the work folder, once that has gone.
  replace_unsynced(path_, Document(posted).text() + "\n");
}

double RunProgress::weighted(const std::vector<StageProgress>& meters,
                             const std::function<double(const std::string&)>& of_tasks) const {
  std::map<std::string, double> weights = weights_.stage_seconds;
  for (const StageProgress& meter : meters) {
    if (weights_.stage_seconds.empty()) weights[meter.stage] = real(meter.total);
  }
  double sum = 0, whole = 0;
  for (const auto& [stage, weight] : weights) {
    const auto meter = std::ranges::find(meters, stage, &StageProgress::stage);
    const bool by_meter =
        meter != meters.end() && (counts(*meter) || (!job_.survey_often && meter->done == meter->total));
    sum += weight * (by_meter ? real(meter->done) / real(std::max<u64>(1, meter->total)) : of_tasks(stage));
    whole += weight;
  }
  return whole > 0 ? sum / whole : 0;
}

double RunProgress::share_done(const std::vector<StageProgress>& meters) const {
  return weighted(meters, [&](const std::string& stage) {
    return std::clamp(share_in(own_, stage) + share_in(others_, stage), 0.0, 1.0);
  });
}

double RunProgress::share_added(const std::vector<StageProgress>& added) const {
  return weighted(added, [&](const std::string& stage) { return share_in(added_, stage); });
}

}  // namespace pqrsa
