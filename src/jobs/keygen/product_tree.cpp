#include "jobs/keygen/product_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "base/machine.h"
#include "engine/integers/graph.h"
#include "engine/integers/tile_plan.h"
#include "jobs/keygen/key_layout.h"
#include "math/arith/tree.h"

namespace pqrsa {
namespace {

// A product's work goes by its primes, so each full level weighs the same. The unit is fine enough to share
// among tiles.
u64 product_work(u64 count) { return count * kMostPrimeBits; }

u64 subtree_work(u64 count) {
  if (std::has_single_bit(count)) return product_work(count) * ceil_log2(count);
  const u64 left = std::bit_floor(count);
  return product_work(count) + subtree_work(left) + subtree_work(count - left);
}

// Multiplies a range of primes in memory, and times each level.
struct MultiplyLeaves {
  static constexpr const char* kOperation = "multiply_leaves";
  PrimeRange range;
  u64 factor_limbs = 0, limbs = 0;

  Cost cost() const {
    return with_subtree(
        {.passed_limbs = 2 * limbs, .items = {{kRegeneratedPrimes, range.count}}, .written_limbs = limbs},
        range.count, factor_limbs, 1);
  }
  void run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
           TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(MultiplyLeaves, (factor_limbs), range, limbs)

void MultiplyLeaves::run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
                         TaskContext& context) const {
  double wall = steady_seconds(), cpu = cpu_seconds(), io = io_seconds();

  const ExpectedResidue expected_residue = expected_residue_of_primes(env, source, range);
  std::vector<FusedLevel> levels;
  const Natural product = product_of(source.factors(range), source.params.factor_limbs(), [&](u64 level) {
    const double wall_now = steady_seconds(), cpu_now = cpu_seconds();
    levels.push_back({level, ceil_div(range.count, u64{1} << (level - 1)) / 2,
                      wall_now - std::exchange(wall, wall_now), cpu_now - std::exchange(cpu, cpu_now),
                      io_seconds() - io, task_peak_bytes()});
    io = io_seconds();
  });
  const ConstLimbs value = product.slice(0, limbs);
  env.check(task.name, value, expected_residue);
  context.publish(*write_integer(env.store, task.name, value, expected_residue), {.fused = levels});
}

// The nodes for which a folder has a name with this suffix.
std::vector<TreePosition> list_places(const fs::path& run_dir, const std::string& folder, u64 primes,
                                      const std::string& suffix) {
  std::vector<TreePosition> places;
  for (const fs::path& of_level : list_folder(run_dir / folder)) {
    if (std::isdigit(static_cast<unsigned char>(of_level.filename().c_str()[0])) == 0) continue;
    for (const fs::path& path : list_folder(of_level)) {
      const std::string name = fs::path(folder) / of_level.filename() / path.filename();
      if (!name.ends_with(suffix)) continue;
      if (const auto place = TreePosition::named(name.substr(0, name.size() - suffix.size()), folder, primes))
        places.push_back(*place);
    }
  }
  return places;
}

}  // namespace

std::optional<TreePosition> TreePosition::named(const fs::path& name, const std::string& folder, u64 primes) {
  const TreePosition place{std::strtoull(name.parent_path().filename().c_str(), nullptr, 10),
                           std::strtoull(name.filename().c_str(), nullptr, 10)};
  if (place.level > ceil_log2(primes) || place.index > (primes - 1) >> place.level ||
      place.name(folder) != name)
    return std::nullopt;
  return place;
}

PrimeRange TreePosition::range(u64 primes) const {
  const u64 first = index << level;
  return {first, std::min(u64{1} << level, primes - first)};
}

TreePosition TreePosition::child(u64 side, u64 primes) const {
  const PrimeRange below = TreePosition{level - 1, 2 * index + side}.range(primes);
  const u64 lowest = ceil_log2(below.count);
  return {lowest, below.first >> lowest};
}

std::string TreePosition::name(const std::string& folder) const {
  return fmt::format("{}/{:02}/{:04}.h5", folder, level, index);
}

std::string TreePosition::likeness(const std::string& kind, u64 primes) const {
  return ((index | 1) + 1) << level <= primes ? fmt::format("{} {}", kind, level) : "";
}

ExpectedResidue expected_residue_of_primes(const TaskEnvironment& env, const PrimeSource& source,
                                           PrimeRange range) {
  return {source.residue(env.ring, range), source.origin(range)};
}

Cost with_subtree(Cost cost, u64 primes, u64 factor_limbs, double trees) {
  cost.items[kRegeneratedPrimes] += primes;
  for (u64 count = 1; count < primes; count *= 2) {
    const u64 pairs = primes / (2 * count), rest = primes % (2 * count);
    cost.products.push_back({trees * real(pairs), count * factor_limbs, count * factor_limbs});
    if (rest > count) cost.products.push_back({trees, count * factor_limbs, (rest - count) * factor_limbs});
  }
  return cost;
}

Stored ProductTree::at(TreePosition place) const {
  const auto tree = shared_from_this();
  const u64 primes = layout_.params.primes;
  const std::string name = place.name(folder_);
  const auto children = [=]() -> Nodes {
    if (place.level == 0 || place.level > tree->kept_level_) return product_scratch(name);
    return product_scratch(name) +
           Nodes{tree->at(place.child(0, primes)).node, tree->at(place.child(1, primes)).node};
  };
  return {.node = {.name = name,
                   .recipe = [=] { return tree->recipe(place); },
                   .spent = children,
                   .likeness = place.likeness(fmt::format("product, kept to {}", kept_level_), primes)},
          .limbs = layout_.params.product_limbs(place.range(primes).count)};
}

Recipe ProductTree::recipe(TreePosition place) const {
  const KeyParams& params = layout_.params;
  const PrimeRange range = place.range(params.primes);
  const u64 limbs = params.product_limbs(range.count);
  const bool for_big_node =
      place.level > 0 && place.level + graph_.planner().policy().levels > ceil_log2(params.primes);
  const bool is_root = range.count == params.primes,
             is_kept_leaf = place.level <= layout_.stored_level && folder_ == kTreeFolder;
  const Graph graph =
      graph_.in_stage("tree", place.level, u64{1} << (top_level_ - place.level))
          .saved_from(is_root ? kRootSpareLengths : (is_kept_leaf ? kLeafSpareLengths : UINT64_MAX));
  Task task = graph.integer_task(place.name(folder_));
  task.work = product_work(range.count);

  const u64 fused_bytes = product_of_bytes(range.count * params.factor_limbs());
  const bool fused = place.level <= layout_.stored_level && !for_big_node &&
                     graph_.planner().fits_ordinary_worker(fused_bytes);
  if (place.level > 0 && !fused) {
    const Product product =
        Product::of(at(place.child(0, params.primes)), at(place.child(1, params.primes)), limbs);
    Recipe recipe = product_recipe(graph, {task, product, for_big_node});
    recipe.in_any_order = hints_(range).size() > 1;
    return recipe;
  }
  task.work = subtree_work(range.count);
  task.memory_bytes = fused_bytes;
  task.is_leaf = kept_level_ == UINT64_MAX || !graph.planner().scratch().has_budget();
  return {.inputs = hints_(range),
          .task = task.doing(MultiplyLeaves{range, params.factor_limbs(), limbs}),
          .in_any_order = true};
}

std::vector<TreePosition> stored_products(const fs::path& run_dir, u64 primes) {
  return list_places(run_dir, kTreeFolder, primes, "");
}

std::vector<TreePosition> highest_stored(const fs::path& run_dir, const std::string& folder, u64 primes) {
  std::vector<TreePosition> places = list_places(run_dir, folder, primes, "");
  // In this order a node comes just before its descendants.
  std::ranges::sort(places, {},
                    [&](TreePosition place) { return std::pair(place.range(primes).first, ~place.level); });
  std::vector<TreePosition> highest;
  u64 covered = 0;
  for (const TreePosition place : places) {
    const PrimeRange range = place.range(primes);
    if (range.first < covered) continue;
    highest.push_back(place);
    covered = range.first + range.count;
  }
  return highest;
}

StageProgress survey_tree(const fs::path& run_dir, u64 primes) {
  StageProgress meter{.stage = "tree", .total = subtree_work(primes)};
  for (const TreePosition place : highest_stored(run_dir, kTreeFolder, primes))
    meter.done += subtree_work(place.range(primes).count);
  for (const TreePosition place : list_places(run_dir, kTreeFolder, primes, TileNames::all_of(""))) {
    if (seems_to_exist(run_dir / place.name())) continue;
    meter.done += product_progress(run_dir, place.name(), product_work(place.range(primes).count));
  }
  if (file_exists(run_dir / kPublicKeyFile)) meter.done = meter.total;
  return meter;
}

void add_tree_operations(Operations& operations, const TaskEnvironment& env, const PrimeSource& source) {
  add_steps<MultiplyLeaves>(operations, env, source);
  add_product_operations(operations, env);
}

}  // namespace pqrsa
