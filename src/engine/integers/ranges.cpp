#include "engine/integers/ranges.h"

#include <fmt/format.h>

namespace pqrsa {

std::string receipts_of(const std::string& fold) { return fold + ".ranges"; }

Node over_range_tasks(const Task& model, const std::function<Task(const Task&, const RangeTask&)>& doing,
                      u64 limbs, u64 range_limbs, const Nodes& inputs) {
  const u64 count = ceil_div(limbs, range_limbs);
  Task fold = doing(model, {count});
  fold.place = Placement::kAnywhere;
  const Nodes ranges = Nodes::alike(count, [=](u64 range) {
    Task task = fold;
    task.name = receipt_name(fold.name, range);
    task.work = std::min(range_limbs, limbs - range * range_limbs);
    return task_node(doing(task, {count, range * range_limbs, task.work}));
  });
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{.inputs = inputs, .then = [=] { return Recipe{.inputs = ranges, .task = fold}; }});
  return {.name = fold.name,
          .recipe = [recipe] { return *recipe; },
          .spent = [all = Nodes{named(receipts_of(fold.name))}] { return all; }};
}

std::string receipt_name(const std::string& fold, u64 range) {
  return fmt::format("{}/{:05}.h5", receipts_of(fold), range);
}

u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs) {
  if (seems_to_exist(run_dir / fold)) return limbs;
  return std::min(limbs, list_folder(run_dir / receipts_of(fold)).size() * range_limbs);
}

}  // namespace pqrsa
