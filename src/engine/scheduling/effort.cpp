#include "engine/scheduling/effort.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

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

}  // namespace

double EffortScale::of(const Cost& cost) const {
  double seconds = kPassSeconds * real(cost.passed_limbs) + kHashSeconds * real(cost.hashed_limbs);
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

}  // namespace pqrsa
