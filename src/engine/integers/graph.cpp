#include "engine/integers/graph.h"

#include <fmt/format.h>

#include <bit>

#include "engine/integers/limb_spans.h"
#include "engine/integers/linear_passes.h"
#include "engine/integers/product.h"

namespace pqrsa {
namespace {

// Graph::sum: one task, or one for each run and one that joins them.

// A whole sum, or the run of that index.
struct Add {
  static constexpr const char* kOperation = "sum";
  SpanTarget target;
  std::vector<Summand> terms;
  i64 constant = 0;
  bool checked = false;
  CheckEquation identity;
  std::string comparison;
  std::optional<u64> index;

  bool is_one_task() const { return target.layout.segments == 1 && target.part.empty(); }

  // A term that hangs on a comparison is seldom needed.
  Cost cost() const {
    const SegmentLayout& layout = target.layout;
    if (!index && !is_one_task()) return {.read_files = layout.segments};
    const u64 limbs =
        limbs_within({terms.begin(), terms.end() - (comparison.empty() ? 0 : 1)}, layout.limbs) /
        layout.segments;
    return target.with_segment({.passed_limbs = limbs, .read_limbs = limbs, .read_files = terms.size()},
                               index.value_or(0));
  }

  std::vector<std::string> operands() const {
    std::vector<std::string> names = names_of(terms);
    if (index) return names;
    for (const auto* list : {&identity.factors, &identity.terms})
      std::ranges::copy(names_of(*list), std::back_inserter(names));
    names.push_back(target.name);
    return names;
  }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    std::vector<Summand> counted = terms;
    if (!comparison.empty() && compared(env.store, comparison) < 0) counted.pop_back();
    Natural limbs(index || is_one_task() ? target.layout.limbs_of_run(index.value_or(0)) : 0);
    assign(limbs, {});
    const u64 carry =
        limbs.size() == 0
            ? 0
            : Adder(env, counted, constant).add_to(limbs, index.value_or(0) * target.layout.run_limbs);
    if (index) return publish_spans(env, target, *index, {{limbs, carry}}, context);
    CheckEquation check = identity;
    if (checked) check.terms = counted;
    const std::optional<ExpectedResidue> wanted = check.expected_residue(env);
    if (is_one_task()) {
      const ExpectedResidue expected_residue{env.ring.of(limbs)};
      if (!wanted || wanted->residue == expected_residue.residue)
        return context.publish(
            *write_integer(env.store, task.name, limbs, wanted.value_or(expected_residue)));
    } else if (const auto head = join_runs(env, target, wanted)) {
      return context.publish(*head);
    }
    // The fault may lie in any of its steps.
    throw check.investigate(env, failed_check(task.name).with({task.name, steps_of(task.name)}));
  }
};
PQRSA_RECORD(Add, target, terms, constant, checked, identity, comparison, index)

}  // namespace

Product Product::middle(const Stored& x, const View& factor, i64 first, u64 limbs) {
  const u64 start = factor.limbs + kWindowGuardLimbs;
  return {ProductPart::kMiddle, {{x, first - static_cast<i64>(start), start + limbs}, factor}, start, limbs};
}

Formula Product::formula() const {
  Formula formula{.part = part, .first = first, .limbs = limbs, .constant = constant, .estimates = estimates};
  for (const View& factor : factors) formula.factors.push_back(factor.window());
  for (const Term& addend : addends) formula.addends.push_back(addend.summand());
  return formula;
}

std::vector<Stored> Product::inputs() const {
  std::vector<Stored> all;
  all.reserve(addends.size() + factors.size());
  for (const Term& addend : addends) all.push_back(addend.value);
  for (const View& factor : factors) all.push_back(factor.value);
  return all;
}

Graph Graph::in_stage(const std::string& stage, u64 level, u64 abreast) const {
  Graph graph = *this;
  graph.stage_ = stage;
  graph.level_ = level;
  graph.abreast_ = abreast;
  return graph;
}

Task Graph::task(const std::string& name, u64 memory_bytes) const {
  return {.name = name,
          .stage = stage_,
          .level = level_,
          .memory_bytes = memory_bytes,
          .place = Placement::kAnywhere};
}

Task Graph::integer_task(const std::string& name, u64 memory_bytes) const {
  Task own = task(name, memory_bytes);
  own.place = planner_->ordinary_place();
  own.may_hold = name != file_;
  if (!saved_) own.unsaved = {name};
  return own;
}

Graph Graph::unbounded() const {
  Graph graph = *this;
  graph.planner_ = std::make_shared<const Planner>(planner_->unbounded());
  return graph;
}

Graph Graph::saved_from(u64 spare_lengths) const {
  Graph graph = *this;
  graph.saved_ = spare_lengths <= planner_->scratch().spare_lengths;
  return graph;
}

Graph Graph::with_file(const std::string& name) const {
  Graph graph = *this;
  graph.file_ = name;
  return graph;
}

Recipe::Scratch Graph::reservation(u64 bytes) const {
  return planner_->scratch().bounded() ? Recipe::Scratch{bytes, bytes} : Recipe::Scratch();
}

Stored Graph::product(const std::string& name, const Product& product) const {
  const auto recipe = std::make_shared<const Recipe>(product_recipe(*this, {integer_task(name), product}));
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = product_scratch(name) + spent_of(product.inputs())] { return spent; }},
          product.limbs};
}

Stored Graph::slice(const std::string& name, const Stored& x, u64 first, u64 count) const {
  return sum(name, {.limbs = count, .terms = {{x, -static_cast<i64>(first)}}});
}

Nodes nodes_of(const std::vector<Stored>& values) {
  return {values.size(),
          [list = std::make_shared<const std::vector<Stored>>(values)](u64 i) { return (*list)[i].node; }};
}

Nodes spent_of(const std::vector<Stored>& values) {
  std::vector<Stored> spent = values;
  std::erase_if(spent, std::mem_fn(&Stored::keep));
  return nodes_of(spent);
}

Stored after(const Nodes& before, Stored x) {
  x.node.recipe = [before, recipe = x.node.recipe] { return Recipe{.inputs = before, .then = recipe}; };
  return x;
}

Stored also_spending(Stored x, const Nodes& spent) {
  x.node.spent = [all = x.node.spent() + spent] { return all; };
  return x;
}

Stored Graph::sum(const std::string& name, const Sum& sum, u64 work) const {
  constexpr u64 kBytesPerLimb = 2 * kLimbBytes;  // The run, and one term.
  constexpr u64 kMostRuns = u64{1} << 16, kLeastRunLimbs = 8;
  const u64 by_memory = std::bit_floor(planner_->share_bytes(sum.limbs * kBytesPerLimb) / kBytesPerLimb);
  const u64 run_limbs =
      std::max({std::min(by_memory, segment_limbs()), ceil_div(sum.limbs, kMostRuns), kLeastRunLimbs});
  Add add{.target = {name,
                     {sum.limbs, run_limbs, ceil_div(sum.limbs, run_limbs), fmt::format("sum{}", run_limbs)},
                     sum.part ? sum.part->name : ""},
          .constant = sum.constant,
          .checked = sum.checked,
          .identity = sum.identity,
          .comparison = sum.comparison ? sum.comparison->name : ""};
  std::vector<Stored> operands;
  for (const Term& term : sum.terms) {
    add.terms.push_back(term.summand());
    operands.push_back(term.value);
  }
  Task whole = integer_task(name, std::min(run_limbs, sum.limbs) * kBytesPerLimb).doing(add);
  whole.place = Placement::kAnywhere;
  whole.may_hold = whole.may_hold && !sum.part;
  const Nodes part = sum.part ? Nodes{*sum.part} : Nodes{};
  const Nodes runs =
      Nodes::alike(add.is_one_task() ? 0 : add.target.layout.segments, [whole, add, part](u64 index) {
        Add own = add;
        own.index = index;
        Task run = whole.doing(own);
        run.name = add.target.layout.segment_name(add.target.name, index);
        return task_node(run, part);
      });
  whole.work = work;
  Recipe adding{.inputs = part + runs, .task = whole, .scratch = reservation(sum.limbs * kLimbBytes)};
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{.inputs = nodes_of(operands) + (sum.comparison ? Nodes{*sum.comparison} : Nodes{}),
             .then = [adding] { return adding; },
             .is_top = true});
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = spent_of(operands) + Nodes{named(steps_of(name))}] { return spent; }},
          sum.limbs};
}

void add_sum_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<Add>(operations, env);
}

}  // namespace pqrsa
