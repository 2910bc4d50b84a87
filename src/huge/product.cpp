#include "huge/product.h"

#include "arith/multiply.h"
#include "huge/split.h"
#include "huge/tile_tasks.h"

namespace pqrsa {
namespace {

struct WholeProduct {
  static constexpr const char* kOperation = "multiply";
  Operand::Name a, b;
  u64 limbs = 0;
  std::string part;  // As in RunTarget.

  Cost cost() const {
    return {.products = {{1, a.limbs, b.limbs}},
            .passed_limbs = limbs,
            .read_limbs = a.limbs + b.limbs,
            .written_limbs = limbs,
            .read_files = 2,
            .held_limbs = part.empty() ? limbs : 0};
  }

  void run(const Workshop& workshop, const Task& task, TaskContext& context) const {
    const Store& store = workshop.store;
    Operand first(workshop, a.name), second(workshop, b.name);
    Natural whole(a.limbs + b.limbs);
    multiply(whole, first.read(0, a.limbs), second.read(0, b.limbs));
    const ConstLimbs product = whole.slice(0, limbs);
    const Pedigree pedigree = workshop.of_product(first.pedigree(), second.pedigree());
    try {
      workshop.check(task.name, product, pedigree);
    } catch (const WrongResult&) {
      for (const std::string& operand : {a.name, b.name}) workshop.suspect(operand, whole.size());
      throw;
    }
    if (part.empty())
      return context.publish(*write_integer(store, task.name, product, pedigree), {.products = 1});
    PartFile file(store, part);
    file.file().write_at(bytes_of(product), 0);
    const Document note =
        file.close(source_note(pedigree, Source::in_file(file.file().path(), 0, product.size_bytes())));
    context.publish(*write_shard(store, task.name, {}, note), {.products = 1});
  }
};
PQRSA_RECORD(WholeProduct, a, b, limbs, part)

// A pass is a group of tasks that each need the whole pass before it.
Node pass_node(const Task& model, const TiledProduct& product, Pass pass, const Nodes& before,
               const Nodes& spent) {
  const TileNames names = product.names();
  const Nodes tasks = Nodes::alike(product.plan.tasks(pass), [=](u64 index) {
    Task task = model.doing(Tile{product, pass, index});
    task.name = names.tile(pass, index);
    return task_node(task, before);
  });
  return group_node("all of " + names.tile(pass, 0), tasks, spent);
}

Recipe tiled_recipe(const Task& whole, const TiledProduct& product, const Nodes& target) {
  const TilePlan& plan = product.plan;
  Task tile = whole;
  tile.memory_bytes = plan.memory_bytes();
  tile.work = whole.work / plan.all_tasks();
  Task join = whole.doing(JoinTiles{product});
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

// Returns false if it must become tiles.
bool place_whole(Task& task, const Graph& graph, bool reserved) {
  const Planner& planner = graph.planner();
  if (planner.wants_big_node(task.memory_bytes, reserved, graph.board().has_begun(task.name))) {
    const std::optional<double> until =
        planner.has_big_node() ? 0 : graph.board().end_of_wait(planner.policy().wait_seconds);
    if (until) {
      task.place = Place::kBigNode;
      task.reserved_until = *until;
      return true;
    }
  }
  task.place = Place::kAnywhere;
  return planner.fits_ordinary_worker(task.memory_bytes);
}

}  // namespace

// The way is chosen when the operands exist, since that may start the wait for the large-memory node. They
// stay until the product has passed its check.
Recipe product_recipe(const Graph& graph, const ProductSpec& spec, const Stored& a, const Stored& b) {
  const auto choose = [=]() -> Recipe {
    const Planner& planner = graph.planner();
    const std::string part = spec.part ? spec.part->name : "";
    const Nodes target = spec.part ? Nodes{*spec.part} : Nodes{};
    const Stored &longer = a.limbs >= b.limbs ? a : b, &shorter = a.limbs >= b.limbs ? b : a;
    const ProductSizes sizes{longer.limbs, shorter.limbs, spec.limbs};
    Task task = spec.task.doing(WholeProduct{name_of(a), name_of(b), spec.limbs, part});
    task.memory_bytes = sizes.whole_bytes();
    const auto holding = [&](const std::string& way, u64 bytes, Recipe recipe) {
      recipe.scratch = reservation(way, planner.scratch().bounded() ? bytes : 0);
      return recipe;
    };
    if (place_whole(task, graph, spec.for_big_node))
      return holding("memory", spec.limbs * kLimbBytes, {.inputs = target, .task = task});
    if (planner.big_node_alone()) {  // Tiles are for many workers.
      graph.board().leave_for_tiles(task.name);
      task.place = Place::kOrdinary;
      return {.task = task};
    }
    const std::optional<TilePlan> plan = graph.board().settle_plan(planner, task, sizes);
    if (!plan) return split_recipe(graph, spec, a, b);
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

void add_product_operations(Operations& operations, const Workshop& workshop) {
  add_steps<WholeProduct, Tile, JoinTiles>(operations, workshop);
  add_sum_operations(operations, workshop);
}

}  // namespace pqrsa
