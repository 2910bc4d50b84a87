// Graph::sum: one task, or one for each run and one that joins them.
#include <fmt/format.h>

#include <bit>

#include "engine/integers/limb_spans.h"
#include "engine/integers/read_passes.h"

namespace pqrsa {
namespace {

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
