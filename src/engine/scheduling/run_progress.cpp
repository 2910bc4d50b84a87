#include "engine/scheduling/run_progress.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "storage/files/system.h"

namespace pqrsa {
namespace {

// Like those that `pqrsa bench rates` gives on a server with AVX-512.
constexpr double kProductStepSeconds = 6e-9;  // For a limb of one operand, and a doubling of its length.
constexpr double kPassSeconds = 2.5e-9, kHashSeconds = 1e-8;
constexpr double kCoreFileBytesPerSecond = 6e8, kNodeFileBytesPerSecond = 2e9, kTaskSeconds = 3e-3;

// As the forecast does, it looks at two of a run of like tasks, and at one of like subtrees.
class EffortWalk {
 public:
  explicit EffortWalk(const EffortScale& scale) : scale_(scale) {}

  void add(EffortByStage& sum, const Node& node) {
    if (!node.recipe || !seen_.insert(node.name).second) return;
    if (node.likeness.empty()) return add(sum, node.recipe());
    if (!like_.contains(node.likeness)) {
      EffortByStage own;
      add(own, node.recipe());
      like_[node.likeness] = own;
    }
    for (const auto& [stage, effort] : like_.at(node.likeness)) sum[stage] += effort;
  }

 private:
  void add(EffortByStage& sum, const Recipe& recipe) {
    for (const Nodes::Series& run : recipe.inputs.runs()) {
      if (!run.alike || run.count < 2) {
        for (u64 i = 0; i < run.count; ++i) add(sum, run.make(i));
      } else if (const Node last = run.make(run.count - 1); !seen_.contains(last.name)) {
        add(sum, last);
        const Task first = run.make(0).recipe().task.value();
        sum[first.stage] += real(run.count - 1) * scale_.of(first.cost);
      }
    }
    if (recipe.then) return add(sum, recipe.then());
    if (recipe.task) sum[recipe.task->stage] += scale_.of(recipe.task->cost);
  }

  EffortScale scale_;
  std::unordered_set<std::string> seen_;
  std::map<std::string, EffortByStage> like_;
};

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

double EffortScale::of(const Cost& cost) const {
  double seconds =
      kPassSeconds * real(cost.passed_limbs + cost.sealed_limbs) + kHashSeconds * real(cost.hashed_limbs);
  for (const auto& [kind, each] : item_seconds) seconds += each * real(cost.count(kind));
  for (const Cost::Products& products : cost.products) {
    const double limbs = real(products.a_limbs + products.b_limbs) / 2;
    seconds += products.count * kProductStepSeconds * limbs * std::log2(2 + limbs);
  }
  const double core_bytes_per_second =
      std::min(kCoreFileBytesPerSecond, kNodeFileBytesPerSecond / real(threads));
  return seconds + real((cost.read_limbs + cost.written_limbs) * kLimbBytes) / core_bytes_per_second +
         kTaskSeconds * real(threads);
}

EffortByStage effort_of_graph(const Node& goal, const EffortScale& scale) {
  EffortByStage sum;
  EffortWalk(scale).add(sum, goal);
  return sum;
}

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

void RunProgress::share_with_others(double now, const std::vector<StageProgress>& meters) {
  if (weights_.empty()) return;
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
                             const std::function<double(const std::string&)>& tallied) const {
  EffortByStage weights = weights_;
  for (const StageProgress& meter : meters) {
    if (weights_.empty()) weights[meter.stage] = real(meter.total);
  }
  double sum = 0, whole = 0;
  for (const auto& [stage, weight] : weights) {
    const auto meter = std::ranges::find(meters, stage, &StageProgress::stage);
    const bool by_meter =
        meter != meters.end() && (counts(*meter) || (!job_.survey_often && meter->done == meter->total));
    sum += weight * (by_meter ? real(meter->done) / real(std::max<u64>(1, meter->total)) : tallied(stage));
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
