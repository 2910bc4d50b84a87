#include "huge/graph.h"

#include <fmt/format.h>

#include <bit>

#include "huge/product.h"
#include "huge/runs.h"

namespace pqrsa {
namespace {

// A term as a worker gets it.
struct Summand {
  std::string name;
  u64 limbs;
  i64 shift;
  bool negate, if_negative;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summand, name, limbs, shift, negate, if_negative)

std::vector<Summand> summands_of(const std::vector<Term>& terms) {
  std::vector<Summand> summands;
  summands.reserve(terms.size());
  for (const Term& term : terms)
    summands.push_back({term.value.node.name, term.value.limbs, term.shift, term.negate, term.if_negative});
  return summands;
}

// The task's list of that name, without those whose condition fails.
std::vector<Summand> counted(const Workshop& workshop, const Task& task, const char* list) {
  std::vector<Summand> summands = task.args.at(list);
  if (std::ranges::none_of(summands, &Summand::if_negative)) return summands;
  const Summand first = task.args.at("terms").at(0);
  if (Operand(workshop, first.name).read(first.limbs - 1, 1)[0] == 0)
    std::erase_if(summands, std::mem_fn(&Summand::if_negative));
  return summands;
}

// Limbs [first, first + out.size()) of the sum, without the carry from below. Returns the carry out.
// A negative term is its complement plus 1, so every carry is positive.
u64 add_up(Limbs out, u64 first, const Workshop& workshop, const Task& task) {
  const i64 constant = task.args.at("constant");
  std::ranges::fill(out, constant < 0 ? UINT64_MAX : 0);
  if (first == 0) out[0] = constant;
  Natural term(out.size());
  u64 carry = 0;
  for (const Summand& summand : counted(workshop, task, "terms")) {
    const i64 from = static_cast<i64>(first) - summand.shift;
    const u64 zeros = std::min<u64>(out.size(), std::max<i64>(0, -from));
    if (!summand.negate && (zeros == out.size() || from >= static_cast<i64>(summand.limbs))) continue;
    assign(term.slice(0, zeros), {});
    Operand(workshop, summand.name).read(term.slice(zeros, out.size() - zeros), std::max<i64>(0, from));
    if (summand.negate) mpn_com(term.data(), term.data(), mp_size(term.size()));
    carry += add_to(out, term);
    if (summand.negate && first == 0) carry += add_to(out, std::array<u64, 1>{1});
  }
  return carry;
}

std::optional<Pedigree> expected_of(const Workshop& workshop, const Task& task) {
  if (const std::vector<std::string> factors = task.args.at("factors"); !factors.empty()) {
    return workshop.of_product(ShardReader(workshop.store, factors[0]).note(),
                               ShardReader(workshop.store, factors[1]).note());
  }
  if (task.args.at("equals").empty()) return std::nullopt;
  Residue residue = ResidueRing::kZero;
  for (const Summand& summand : counted(workshop, task, "equals")) {
    const Pedigree term = ShardReader(workshop.store, summand.name).note();
    residue = summand.negate ? workshop.ring.subtract(residue, term.residue)
                             : workshop.ring.add(residue, term.residue);
  }
  return Pedigree{residue};
}

bool is_one_task(const RunTarget& target) { return target.layout.segments == 1 && target.part.empty(); }

void sum_run(const Workshop& workshop, const Task& task, TaskContext& context) {
  const RunTarget target = task.args.at("target");
  const u64 index = task.args.at("index");
  Natural run(target.layout.limbs_of_run(index));
  const u64 carry = add_up(run, index * target.layout.run_limbs, workshop, task);
  RunWriter writer(workshop, target, index);
  writer.add(run, carry);
  writer.publish(context);
}

void sum_whole(const Workshop& workshop, const Task& task, TaskContext& context) {
  const RunTarget target = task.args.at("target");
  const std::optional<Pedigree> expected = expected_of(workshop, task);
  if (is_one_task(target)) {
    Natural value(target.layout.limbs);
    add_up(value, 0, workshop, task);
    const Pedigree pedigree{workshop.ring.of(value)};
    if (!expected || expected->residue == pedigree.residue)
      return context.publish(*write_integer(workshop.store, task.name, value, expected.value_or(pedigree)));
  } else if (const auto head = join_runs(workshop, target, expected)) {
    return context.publish(*head);
  }
  // The fault may lie in an unchecked estimate, so all the steps of this expression are done again.
  FolderShelf shelf(workshop.store.root);
  shelf.remove(task.name);
  shelf.remove(steps_of(task.name));
  if (const std::string estimate = task.args.at("estimate"); !estimate.empty()) {
    shelf.remove(estimate);
    shelf.remove(steps_of(estimate));
  }
  for (const Summand& summand : counted(workshop, task, "equals")) {
    if (workshop.store.has(summand.name)) workshop.suspect(summand.name, summand.limbs);
  }
  for (const Json& factor : task.args.at("factors")) workshop.suspect(factor, target.layout.limbs);
  throw BadShard::missing(task.name, "failed its residue check");
}

}  // namespace

Graph Graph::in_stage(const std::string& stage, u64 level) const {
  Graph graph = *this;
  graph.stage_ = stage;
  graph.level_ = level;
  return graph;
}

Task Graph::task(const std::string& name, const std::string& operation, Json args, u64 memory_bytes) const {
  return {.name = name,
          .operation = operation,
          .args = std::move(args),
          .stage = stage_,
          .level = level_,
          .memory_bytes = memory_bytes,
          .place = Place::kAnywhere};
}

Stored Graph::product(const std::string& name, const Stored& a, const Stored& b) const {
  const ProductSpec spec{.task = task(name, "", {}), .limbs = a.limbs + b.limbs};
  const auto recipe = std::make_shared<const Recipe>(product_recipe(*planner_, spec, a, b));
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = product_scratch(name) + spent_of({a, b})] { return spent; }},
          spec.limbs};
}

Stored Graph::sum(const std::string& name, const Sum& sum, u64 work) const {
  constexpr u64 kBytesPerLimb = 2 * kLimbBytes;  // The run, and one term.
  constexpr u64 kMostRuns = u64{1} << 16, kLeastRunLimbs = 8;
  const u64 by_memory =
      std::bit_floor(planner_->tile_budgets(sum.limbs * kBytesPerLimb).front() / kBytesPerLimb);
  const u64 run_limbs =
      std::max({std::min(by_memory, segment_limbs_), ceil_div(sum.limbs, kMostRuns), kLeastRunLimbs});
  const RunTarget target{
      name,
      {sum.limbs, run_limbs, ceil_div(sum.limbs, run_limbs), fmt::format("sum{}", run_limbs)},
      sum.part ? sum.part->name : ""};
  Task whole = task(name, "sum",
                    {{"target", target},
                     {"terms", summands_of(sum.terms)},
                     {"constant", sum.constant},
                     {"estimate", sum.estimate},
                     {"factors", sum.factors},
                     {"equals", summands_of(sum.equals)}},
                    std::min(run_limbs, sum.limbs) * kBytesPerLimb);
  const Nodes part = sum.part ? Nodes{*sum.part} : Nodes{};
  const Nodes runs(is_one_task(target) ? 0 : target.layout.segments, [whole, target, part](u64 index) {
    Task run = whole;
    run.name = target.layout.segment_name(target.name, index);
    run.operation = "sum_run";
    run.args["index"] = index;
    return task_node(run, part);
  });
  whole.work = work;
  std::vector<Stored> operands;
  for (const auto* list : {&sum.terms, &sum.equals}) {
    for (const Term& term : *list) operands.push_back(term.value);
  }
  // Its space is counted by whoever asks for the sum, but only once, whatever runs other jobs would cut.
  Recipe adding{.inputs = part + runs, .task = whole, .scratch = reservation(target.layout.prefix, 0)};
  adding.scratch.stage = 1;
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{.inputs = nodes_of(operands), .then = [adding] { return adding; }});
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = spent_of(operands) + Nodes{named(steps_of(name))}] { return spent; }},
          sum.limbs};
}

Stored Graph::slice(const std::string& name, const Stored& x, u64 first, u64 count, i64 constant) const {
  return sum(name, {.limbs = count, .terms = {{x, -static_cast<i64>(first)}}, .constant = constant});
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

void add_sum_operations(Operations& operations, const Workshop& workshop) {
  operations["sum"] = std::bind_front(sum_whole, workshop);
  operations["sum_run"] = std::bind_front(sum_run, workshop);
}

}  // namespace pqrsa
