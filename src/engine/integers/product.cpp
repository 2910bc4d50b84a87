#include "engine/integers/product.h"

#include "engine/integers/split.h"
#include "engine/integers/tile_tasks.h"
#include "engine/integers/whole_product.h"

namespace pqrsa {
namespace {

// A pass is a group of tasks that each need the whole pass before it.
class Passes {
 public:
  Passes(Task model, TiledProduct product, double spilled_share)
      : model_(std::move(model)), product_(std::move(product)), spilled_share_(spilled_share) {}

  // Each round needs the one before.
  Node rows(u64 round) const {
    const TilePlan& plan = product_.plan;
    const Nodes before = round == 0 ? Nodes() : Nodes{rows(round - 1)};
    const u64 operands = plan.sizes.operands, count = plan.round_tasks(Pass::kRows);
    const Nodes columns(operands, [*this, round, operands, before](u64 operand) {
      const u64 blocks = product_.plan.blocks();
      return group(Pass::kColumns, (round * operands + operand) * blocks, blocks, before, {});
    });
    return group(Pass::kRows, round * count, count, columns,
                 plan.exchanged ? Nodes() : Nodes{named(product_.names().folder(Pass::kColumns))});
  }

  Node group(Pass pass, u64 first, u64 count, const Nodes& before, const Nodes& spent) const {
    const TileNames names = product_.names();
    const auto name =
        pass == Pass::kColumns ? product_.column_names() : [=](u64 i) { return names.tile(pass, i); };
    const Nodes tasks = Nodes::alike(count, [*this, pass, first, before, name](u64 i) {
      const Tile tile{product_, pass, first + i};
      const TilePlan& plan = product_.plan;
      Task task = model_.doing(tile);
      task.name = name(tile.index);
      task.memory_bytes = plan.memory_bytes(pass);
      task.may_hold = task.may_hold && pass == Pass::kRuns;
      if (plan.exchanged) {
        task.exchange = tile.exchange();
        task.exchange->may_spill = spilled_share_ > 0;
        task.cost.spilled_limbs =
            static_cast<u64>(spilled_share_ * real(task.exchange->tile_bytes / kLimbBytes));
      }
      Node node = task_node(task, before);
      node.stored = !plan.exchanged || pass == Pass::kRuns;
      return node;
    });
    return group_node("all from " + names.tile(pass, first), tasks, spent);
  }

 private:
  Task model_;
  TiledProduct product_;
  double spilled_share_;
};

Recipe tiled_recipe(const Task& whole, const TiledProduct& product, const Way& way, const Nodes& target) {
  const TilePlan& plan = product.plan;
  Task tile = whole;
  // Tiles go through files to outlast the job, and so must what is made of them.
  tile.may_hold = whole.may_hold && (plan.exchanged || plan.chunk_limbs != 0);
  tile.work = whole.work / plan.all_tasks();
  Task join = tile.doing(JoinTiles{product, way.text()});
  join.memory_bytes = 0;
  join.work = whole.work - tile.work * plan.all_tasks();

  const Passes passes(tile, product, way.spilled_share);
  const Nodes before = plan.chunk_limbs != 0 ? Nodes() : Nodes{passes.rows(plan.rounds - 1)};
  return {
      .inputs = target + Nodes{passes.group(Pass::kRuns, 0, plan.tasks(Pass::kRuns), target + before, {})},
      .task = join,
      .pool_share = way.pool_share};
}

// Returns false if it must become tiles.
bool place_whole(Task& task, const Graph& graph, bool reserved) {
  const Planner& planner = graph.planner();
  if (planner.wants_big_node(task.memory_bytes, reserved, graph.plan_store().has_begun(task.name))) {
    const std::optional<double> until =
        planner.has_big_node() ? 0 : graph.plan_store().end_of_wait(planner.policy().wait_seconds);
    if (until) {
      task.place = Placement::kBigNode;
      task.reserved_until = *until;
      return true;
    }
  }
  task.place = planner.ordinary_place();
  return planner.fits_ordinary_worker(task.memory_bytes);
}

}  // namespace

// The way is chosen when the operands exist, since that may start the wait for the large-memory node. They
// stay until the product has passed its check.
Recipe product_recipe(const Graph& graph, const ProductSpec& spec) {
  const auto choose = [=]() -> Recipe {
    const Planner& planner = graph.planner();
    const PlanStore& plan_store = graph.plan_store();
    const std::string part = spec.part ? spec.part->name : "";
    const Nodes target = spec.part ? Nodes{*spec.part} : Nodes{};
    Formula formula = spec.product.formula();
    // Kept tiles would lie outside every reservation.
    for (Window& factor : formula.factors)
      factor.kept_in = planner.scratch().has_budget() ? "" : factor.kept_in;
    const ProductSizes sizes = formula.sizes();
    Task task = spec.task.doing(WholeProduct{formula, part});
    task.memory_bytes = sizes.whole_bytes();
    task.may_hold = task.may_hold && part.empty();
    const bool whole = place_whole(task, graph, spec.for_big_node);
    if (!whole && planner.big_node_alone()) {  // Tiles are for many workers.
      plan_store.leave_for_tiles(task.name);
      task.place = Placement::kOrdinary;
      return {.task = task};
    }
    const bool shared =
        !whole || (task.place != Placement::kBigNode && planner.is_worth_sharing(sizes, graph.abreast()));
    const Way way = shared ? planner.way(sizes, plan_store.history(task.name), whole) : Way();
    if (whole && !way.exchange)
      return {.inputs = target, .task = task, .scratch = graph.reservation(formula.limbs * kLimbBytes)};
    const std::optional<TilePlan> plan =
        way.exchange ? way.exchange : plan_store.settle_plan(planner, task, sizes);
    plan_store.tell(task, sizes, way);
    if (!plan) return split_recipe(graph, spec);
    Recipe recipe = tiled_recipe(task, {task.name, formula, part, *plan}, way, target);
    recipe.scratch = graph.reservation(plan->peak_bytes());
    return recipe;
  };
  return {.inputs = nodes_of(spec.product.inputs()), .then = choose, .is_top = true};
}

Nodes product_scratch(const std::string& name) {
  return {named(TileNames::all_of(name)), named(steps_of(name))};
}

void add_product_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<WholeProduct, Tile, JoinTiles>(operations, env);
  add_steps<SaveShard>(operations, env.store);
  add_sum_operations(operations, env);
}

}  // namespace pqrsa
