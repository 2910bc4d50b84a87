#include "huge/product.h"

#include <fmt/format.h>

#include "arith/multiply.h"
#include "base/units.h"
#include "engine/journal.h"
#include "huge/graph.h"
#include "huge/split.h"
#include "huge/tile_tasks.h"

namespace pqrsa {
namespace {

// A job with many small products that no meter counts does not announce each.
constexpr u64 kStatedScratchBytes = kGiB;

void multiply_in_memory(const Workshop& workshop, const Task& task, TaskContext& context) {
  const Store& store = workshop.store;
  Operand a(workshop, task.args.at("a")), b(workshop, task.args.at("b"));
  const u64 a_limbs = task.args.at("a_limbs"), b_limbs = task.args.at("b_limbs");
  Natural whole(a_limbs + b_limbs);
  multiply(whole, a.read(0, a_limbs), b.read(0, b_limbs));
  const ConstLimbs product = whole.slice(0, task.args.at("limbs"));
  const Pedigree pedigree = workshop.of_product(a.pedigree(), b.pedigree());
  try {
    workshop.check(task.name, product, pedigree);
  } catch (const WrongResult&) {
    for (const char* operand : {"a", "b"}) workshop.suspect(task.args.at(operand), whole.size());
    throw;
  }
  const std::string part_name = task.args.at("part");
  if (part_name.empty())
    return context.publish(*write_integer(store, task.name, product, pedigree), {{"products", 1}});
  PartFile part(store, part_name);
  part.file().write_at(bytes_of(product), 0);
  const Json note =
      part.close(source_note(pedigree, Source::in_file(part.file().path(), 0, product.size_bytes())));
  context.publish(*write_shard(store, task.name, {}, note), {{"products", 1}});
}

// A new plan would throw away the tiles that such a job has made.
void leave_to_a_job_that_can(const fs::path& dir, const std::string& product, const TilePlan& plan) {
  const auto can = [&](const JobStatus& job) { return job.alive() && job.task_bytes >= plan.memory_bytes(); };
  if (std::ranges::none_of(read_recent_statuses(dir), can)) return;
  throw Error(Status::kStopped,
              fmt::format("another job is making {} as tiles of {}, for which this one lacks the memory",
                          product, format_size(plan.memory_bytes())),
              "join with more --memory, or when that product is done");
}

// Follows the plan that stands if some worker here can, and otherwise publishes a new one. Nothing if the
// scratch budget has no room for tiles.
std::optional<TilePlan> settle_plan(const Planner& planner, const Task& whole, u64 long_limbs,
                                    u64 short_limbs, u64 limbs) {
  const std::vector<u64> budgets = planner.tile_budgets(whole.memory_bytes);
  const fs::path& dir = planner.run_dir();
  const auto usable = [&](const TilePlan& plan) {
    return std::tie(plan.long_limbs, plan.short_limbs, plan.product_limbs) ==
               std::tie(long_limbs, short_limbs, limbs) &&
           plan.memory_bytes() <= budgets.back() && plan.peak_bytes() <= planner.scratch().product_bytes;
  };
  const bool has_plan = file_exists(dir / TileNames::plan_of(whole.name));
  const std::optional<TilePlan> standing = read_plan(dir, whole.name);
  if (standing && usable(*standing)) return standing;
  if (standing && standing->memory_bytes() > budgets.back())
    leave_to_a_job_that_can(dir, whole.name, *standing);

  std::optional<TilePlan> plan;
  for (const u64 budget : budgets) {
    if (!plan) plan = TilePlan::choose(long_limbs, short_limbs, limbs, budget);
  }
  const std::string size = format_size(limbs * kLimbBytes);
  if (!plan) {
    throw Error(Status::kStorage,
                fmt::format("a product of {} cannot be cut into tiles that fit a rank's memory", size),
                fmt::format("run the command again with --memory {}MiB or more; finished work is kept",
                            least_memory_for_tiles(long_limbs, short_limbs) / kMiB));
  }
  // A job with a larger budget may be at those tiles. If not, they go with their reservation.
  if (!usable(*plan) && std::ranges::count_if(read_recent_statuses(dir), &JobStatus::alive) > 1)
    return std::nullopt;
  if (has_plan) FolderShelf(dir).remove(TileNames::all_of(whole.name));
  if (!usable(*plan)) return std::nullopt;
  // Only a warning, since the operands' own scratch may be about to go.
  const u64 free = fs::space(dir).available;
  if (whole.work != 0 || plan->scratch_bytes() >= kStatedScratchBytes)
    say(fmt::format(
        "{}: a product of {} in {} tasks of {}; it needs {} of scratch space{}", whole.name, size,
        format_count(plan->all_tasks()), format_size(plan->memory_bytes()),
        format_size(plan->scratch_bytes()),
        free < plan->scratch_bytes() ? fmt::format(", and only {} is free", format_size(free)) : ""));
  const TilePlan published = publish_plan(dir, whole.name, *plan);
  return usable(published) ? published : *plan;
}

// A pass is a group of tasks that each need the whole pass before it.
Node pass_node(const Task& model, const TiledProduct& product, Pass pass, const Nodes& before,
               const Nodes& spent) {
  const TileNames names = product.names();
  const Nodes tasks(product.plan.tasks(pass), [=](u64 index) {
    Task task = model;
    task.name = names.tile(pass, index);
    task.args.update({{"pass", pass}, {"index", index}});
    return task_node(task, before);
  });
  return group_node("all of " + names.tile(pass, 0), tasks, spent);
}

Recipe tiled_recipe(const Task& whole, const TiledProduct& product, const Nodes& target) {
  const TilePlan& plan = product.plan;
  Task tile = whole;
  tile.operation = "tile";
  tile.args = {{"product", product}};
  tile.memory_bytes = plan.memory_bytes();
  tile.work = whole.work / plan.all_tasks();
  Task join = tile;
  join.operation = "join_tiles";
  join.memory_bytes = 0;
  join.work = whole.work - tile.work * plan.all_tasks();

  Nodes before;
  if (plan.chunk_limbs == 0) {
    const Node columns = pass_node(tile, product, Pass::kColumns, {}, {});
    before = {
        pass_node(tile, product, Pass::kRows, {columns}, {named(product.names().folder(Pass::kColumns))})};
  }
  return {.inputs = target + Nodes{pass_node(tile, product, Pass::kRuns, target + before, {})}, .task = join};
}

}  // namespace

// The way is chosen when the operands exist, and they stay until the product has passed its check.
Recipe product_recipe(const Planner& planner, const ProductSpec& spec, const Stored& a, const Stored& b) {
  const auto choose = [=]() -> Recipe {
    const std::string part = spec.part ? spec.part->name : "";
    const Nodes target = spec.part ? Nodes{*spec.part} : Nodes{};
    Task task = spec.task;
    task.operation = "multiply";
    task.args = {{"a", a.node.name},   {"b", b.node.name},    {"a_limbs", a.limbs},
                 {"b_limbs", b.limbs}, {"limbs", spec.limbs}, {"part", part}};
    task.memory_bytes = 2 * (a.limbs + b.limbs) * kLimbBytes + multiply_scratch_bytes(a.limbs, b.limbs);
    const fs::path tiles = planner.run_dir() / TileNames::all_of(task.name);
    const auto holding = [&](const std::string& way, u64 bytes, Recipe recipe) {
      recipe.scratch = reservation(way, planner.scratch().bounded() ? bytes : 0);
      return recipe;
    };
    const bool begun = seems_to_exist(tiles) || seems_to_exist(planner.run_dir() / steps_of(task.name));
    if (planner.place(task, spec.for_big_node, begun))
      return holding("memory", spec.limbs * kLimbBytes, {.inputs = target, .task = task});
    if (planner.big_node_alone()) {  // Tiles are for many workers. The folder tells them not to wait for this
                                     // one.
      make_folders(tiles);
      task.place = Place::kOrdinary;
      return {.task = task};
    }

    const Stored &longer = a.limbs >= b.limbs ? a : b, &shorter = a.limbs >= b.limbs ? b : a;
    const std::optional<TilePlan> plan = settle_plan(planner, task, longer.limbs, shorter.limbs, spec.limbs);
    if (!plan) return split_recipe(planner, spec, a, b);
    return holding("tiles-" + plan->digest(), plan->peak_bytes(),
                   tiled_recipe(task, {task.name, longer.node.name, shorter.node.name, part, *plan}, target));
  };
  return {.inputs = {a.node, b.node}, .then = choose};
}

Nodes product_scratch(const std::string& name) {
  return {named(TileNames::all_of(name)), named(steps_of(name))};
}

Recipe::Scratch reservation(std::string way, u64 bytes) {
  const auto litter = [](const std::string& name, const std::string& given_up) -> std::vector<std::string> {
    if (given_up.starts_with("tiles")) return {TileNames::all_of(name)};
    if (given_up.starts_with("steps")) return {steps_of(name)};
    return {};
  };
  return {.needed_bytes = bytes, .held_bytes = bytes, .way = std::move(way), .litter = litter};
}

u64 product_progress(const fs::path& run_dir, const std::string& name, u64 work) {
  const std::optional<TilePlan> plan = read_plan(run_dir, name);
  if (!plan) return 0;
  const TileNames names{name, plan->digest()};
  const auto is_ours = [&](const fs::path& path) {
    return path.filename().string().starts_with(names.digest);
  };
  const u64 runs = std::ranges::count_if(list_folder(run_dir / parts_of(name)), is_ours);
  const u64 rows = list_folder(run_dir / names.folder(Pass::kRows)).size();
  // A pass that has begun had the whole of the one before, which may be deleted by now.
  const u64 columns =
      rows > 0 ? plan->tasks(Pass::kColumns) : list_folder(run_dir / names.folder(Pass::kColumns)).size();
  return work / plan->all_tasks() * (columns + rows + runs);
}

void add_product_operations(Operations& operations, const Workshop& workshop) {
  operations["multiply"] = std::bind_front(multiply_in_memory, workshop);
  add_tile_operations(operations, workshop);
  add_sum_operations(operations, workshop);
}

}  // namespace pqrsa
