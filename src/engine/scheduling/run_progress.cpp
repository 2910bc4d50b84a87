#include "engine/scheduling/run_progress.h"

#include <algorithm>

#include "storage/files/system.h"

namespace pqrsa {
namespace {

constexpr const char* kTalliesFolder = "work/tallies";
constexpr double kTalliesReadPerSecond = 5;
constexpr u64 kAmpleWorkerBytes = u64{1} << 60;

struct PostedProgress {
  std::map<std::string, double> shares;
};
PQRSA_RECORD(PostedProgress, shares)

double share_in(const std::map<std::string, double>& shares, const std::string& stage) {
  const auto found = shares.find(stage);
  return found == shares.end() ? 0 : found->second;
}

}  // namespace

RunProgress::RunProgress(const Job& job, const fs::path& run_dir, const std::string& job_id)
    : job_(job), path_(run_dir / kTalliesFolder / (job_id + ".json")) {}

void RunProgress::weigh(const Fleet& fleet) {
  if (weighed()) return;
  scale_ = EffortScale{fleet.front().threads, job_.item_seconds};
  if (!job_.outline) return;
  // Nodes that only do leaves may be too small for the top.
  for (const Fleet& workers : {fleet, Fleet{{.memory_bytes = kAmpleWorkerBytes}}}) {
    try {
      weights_ = effort_of_graph(job_.outline(workers), *scale_);
      break;
    } catch (const Error& error) {
      if (error.status() == Status::kStopped) throw;
    }
  }
  read_others();
}

void RunProgress::credit(const Task& task) {
  const double whole = share_in(weights_, task.stage);
  if (whole == 0) return;
  const double share = scale_.value().of(task.cost) / whole;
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
    next_read_ += real(paths.size()) / kTalliesReadPerSecond;
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the tasks will tell of it.
  }
}

void RunProgress::share_with_others(double now, const std::vector<Meter>& meters) {
  if (weights_.empty()) return;
  if (now >= next_read_) {
    next_read_ = now;
    read_others();
  }
  PostedProgress posted{saved_};
  for (const Meter& meter : meters) {
    if (counts(meter)) posted.shares.erase(meter.stage);
  }
  if (!std::exchange(changed_, false) || posted.shares.empty()) return;
  if (!listed_) system_calls().mkdir(path_.parent_path());  // Never the work folder, once that has gone.
  replace_unsynced(path_, Document(posted).text() + "\n");
}

double RunProgress::weighted(const std::vector<Meter>& meters,
                             const std::function<double(const std::string&)>& tallied) const {
  EffortByStage weights = weights_;
  for (const Meter& meter : meters) {
    if (weights_.empty()) weights[meter.stage] = real(meter.total);
  }
  double sum = 0, whole = 0;
  for (const auto& [stage, weight] : weights) {
    const auto meter = std::ranges::find(meters, stage, &Meter::stage);
    const bool by_meter =
        meter != meters.end() && (counts(*meter) || (!job_.survey_often && meter->done == meter->total));
    sum += weight * (by_meter ? real(meter->done) / real(std::max<u64>(1, meter->total)) : tallied(stage));
    whole += weight;
  }
  return whole > 0 ? sum / whole : 0;
}

double RunProgress::share_done(const std::vector<Meter>& meters) const {
  return weighted(meters, [&](const std::string& stage) {
    return std::clamp(share_in(own_, stage) + share_in(others_, stage), 0.0, 1.0);
  });
}

double RunProgress::share_added(const std::vector<Meter>& added) const {
  return weighted(added, [&](const std::string& stage) { return share_in(added_, stage); });
}

}  // namespace pqrsa
