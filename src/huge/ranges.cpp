#include "huge/ranges.h"

#include <fmt/format.h>

namespace pqrsa {
namespace {

std::string receipts_of(const std::string& fold) { return fold + ".ranges"; }

}  // namespace

Node over_ranges(Task fold, u64 limbs, u64 range_limbs, const Nodes& inputs, const Nodes& spent) {
  fold.place = Place::kAnywhere;
  fold.args["ranges"] = ceil_div(limbs, range_limbs);
  const Nodes ranges(range_count(fold), [=](u64 range) {
    Task task = fold;
    task.name = receipt_name(fold.name, range);
    task.operation += "_range";
    task.work = std::min(range_limbs, limbs - range * range_limbs);
    task.args.update({{"first", range * range_limbs}, {"count", task.work}});
    return task_node(task);
  });
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{.inputs = inputs, .then = [=] { return Recipe{.inputs = ranges, .task = fold}; }});
  return {.name = fold.name,
          .recipe = [recipe] { return *recipe; },
          .spent = [all = spent + Nodes{named(receipts_of(fold.name))}] { return all; }};
}

u64 range_count(const Task& fold) { return fold.args.at("ranges"); }

std::string receipt_name(const std::string& fold, u64 range) {
  return fmt::format("{}/{:05}.h5", receipts_of(fold), range);
}

u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs) {
  if (seems_to_exist(run_dir / fold)) return limbs;
  return std::min(limbs, list_folder(run_dir / receipts_of(fold)).size() * range_limbs);
}

}  // namespace pqrsa
