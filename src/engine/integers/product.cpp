#include "engine/integers/product.h"

#include "engine/integers/formula.h"
#include "engine/integers/part_file.h"
#include "engine/integers/tile_tasks.h"
#include "math/arith/multiply.h"

namespace pqrsa {
namespace {

// A Formula as one task.
struct WholeProduct {
  static constexpr const char* kOperation = "multiply";
  Formula formula;
  std::string part;  // As in SpanTarget.

  Cost cost() const;
  std::vector<std::string> operands() const { return formula.names(); }
  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(WholeProduct, formula, part)

// It may have zero limbs on top.
Natural evaluate(const TaskEnvironment& env, const Formula& formula) {
  std::vector<Natural> values;
  std::vector<Factor> operands;
  for (const LimbSlice& window : formula.operands()) {
    Operand operand(env, window.name);
    window.read(values.emplace_back(window.limbs), 0, operand);
    operands.push_back({{values.back()}});
  }
  const auto factor = [&](u64 i) { return &operands[formula.operand_of(i)]; };
  const ProductSizes sizes = formula.sizes();
  const bool plain = formula.part == ProductPart::kWhole && sizes.terms == 1;
  const u64 both = factor(0)->limbs.size() + factor(1)->limbs.size();
  Natural result(plain ? std::max(both, formula.limbs) : formula.limbs);
  if (formula.part == ProductPart::kRest) {
    const Summand& addend = formula.addends.at(0);
    small_difference(result, Operand(env, addend.name).read(0, addend.limbs), *factor(0), *factor(1),
                     transform_for_difference(result.size(), values[0].size(), values[1].size()));
    return result;
  }
  const Transform transform = transform_for(sizes.covered_limbs(), sizes.short_limbs, sizes.terms);
  factor(0)->completed = formula.part == ProductPart::kMiddle;
  if (plain) {
    multiply(result.slice(0, both), factor(0)->limbs, factor(1)->limbs);
    assign(Limbs(result).subspan(both), {});
  } else if (sizes.terms == 1) {
    sum_of_products(result, formula.first, {factor(0), factor(1)}, transform);
  } else {
    sum_of_products(result, formula.first, {factor(0), factor(1), factor(2), factor(3)}, transform);
  }
  if (formula.limbs != 0) Adder(env, formula.addends, formula.constant).add_to(result, 0);
  return result;
}

Cost WholeProduct::cost() const {
  const ProductSizes sizes = formula.sizes();
  Cost cost{.products = {sizes.work(real(sizes.operands + 1))},
            .passed_limbs = formula.limbs,
            .read_limbs = limbs_within(formula.addends, UINT64_MAX / 2),
            .written_limbs = formula.limbs,
            .read_files = sizes.operands,
            .held_limbs = part.empty() ? formula.limbs : 0};
  for (const LimbSlice& operand : formula.operands()) cost.read_limbs += operand.limbs;
  return cost;
}

void WholeProduct::run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
  const Store& store = env.store;
  const CheckEquation identity = formula.identity();
  DoubleCheck double_check;
  double_check.watch(store, formula.part == ProductPart::kWhole ? "" : kDoubleCheckEstimates, [&] {
    const std::optional<ExpectedResidue> wanted = identity.expected_residue(env);
    const Natural result = evaluate(env, formula);
    const ConstLimbs value = double_check.see(result.slice(0, formula.limbs));
    if (!double_check.may_publish(task.name)) return;
    const Residue residue = env.ring.of(value);
    const ExpectedResidue expected_residue = wanted.value_or(ExpectedResidue{residue});
    if (residue != expected_residue.residue) {
      const BadShard fault = identity.investigate(env, failed_check(task.name));
      if (identity.estimates.empty() && fault.name() == task.name) throw WrongResult(fault.what());
      throw BadShard(fault);
    }
    if (part.empty())
      return context.publish(*write_integer(store, task.name, value, expected_residue), {.products = 1});
    PartFile file(env, part);
    file.write(value, 0);
    const Document note =
        file.close(source_note(expected_residue, Source::in_file(file.file().path(), 0, value.size_bytes())));
    context.publish(*write_shard(store, task.name, {}, note), {.products = 1});
  });
}

// A pass is a group of tasks that each need the whole pass before it.
class Passes {
 public:
  Passes(Task model, TiledProduct product, bool may_spill)
      : model_(std::move(model)), product_(std::move(product)), may_spill_(may_spill) {}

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
        task.exchange->may_spill = may_spill_;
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
  bool may_spill_;
};

Recipe tiled_recipe(const Task& whole, const TiledProduct& product, const TileRoute& way,
                    const Nodes& target) {
  const TilePlan& plan = product.plan;
  Task tile = whole;
  // Tiles go through files to outlast the job, and so must what is made of them.
  tile.may_hold = whole.may_hold && (plan.exchanged || plan.chunk_limbs != 0);
  tile.work = whole.work / plan.all_tasks();
  Task join = tile.doing(JoinTiles{product, way.text()});
  join.memory_bytes = 0;
  join.work = whole.work - tile.work * plan.all_tasks();

  const Passes passes(tile, product, way.may_spill);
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
    for (LimbSlice& factor : formula.factors)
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
    const TileRoute way = shared ? planner.way(sizes, plan_store.history(task.name), whole) : TileRoute();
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
