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
PQRSA_RECORD(Summand, name, limbs, shift, negate, if_negative)

std::vector<Summand> summands_of(const std::vector<Term>& terms) {
  std::vector<Summand> summands;
  summands.reserve(terms.size());
  for (const Term& term : terms)
    summands.push_back({term.value.node.name, term.value.limbs, term.shift, term.negate, term.if_negative});
  return summands;
}

// A whole sum, or the run of that index.
struct Add {
  static constexpr const char* kOperation = "sum";
  RunTarget target;
  std::vector<Summand> terms, equals;
  i64 constant = 0;
  std::string estimate;
  std::vector<std::string> factors;
  std::optional<u64> index;

  bool is_one_task() const { return target.layout.segments == 1 && target.part.empty(); }

  // A term that hangs on a sign is seldom needed.
  Cost cost() const {
    const SegmentLayout& layout = target.layout;
    if (!index && !is_one_task()) return {.read_files = layout.segments};
    Cost cost{.read_files = terms.size()};
    for (const Summand& term : terms) {
      const i64 overlap =
          std::min(static_cast<i64>(layout.limbs), term.shift + static_cast<i64>(term.limbs)) -
          std::max<i64>(0, term.shift);
      if (!term.if_negative && overlap > 0) cost.read_limbs += static_cast<u64>(overlap) / layout.segments;
    }
    cost.passed_limbs = cost.read_limbs;
    return target.with_segment(cost, index.value_or(0));
  }

  // Those of a list whose condition holds.
  std::vector<Summand> counted(const Workshop& workshop, std::vector<Summand> list) const {
    if (std::ranges::any_of(list, &Summand::if_negative) &&
        Operand(workshop, terms[0].name).read(terms[0].limbs - 1, 1)[0] == 0)
      std::erase_if(list, std::mem_fn(&Summand::if_negative));
    return list;
  }

  // Limbs [first, first + out.size()) of the sum, without the carry from below. Returns the carry out.
  // A negative term is its complement plus 1, so every carry is positive.
  u64 add_up(Limbs out, u64 first, const Workshop& workshop) const {
    std::ranges::fill(out, constant < 0 ? UINT64_MAX : 0);
    if (first == 0) out[0] = constant;
    Natural term(out.size());
    u64 carry = 0;
    for (const Summand& summand : counted(workshop, terms)) {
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

  std::optional<Pedigree> expected(const Workshop& workshop) const {
    const Store& store = workshop.store;
    if (!factors.empty())
      return workshop.of_product(pedigree_of(store, factors[0]), pedigree_of(store, factors[1]));
    if (equals.empty()) return std::nullopt;
    Residue residue = ResidueRing::kZero;
    for (const Summand& summand : counted(workshop, equals)) {
      const Residue term = pedigree_of(store, summand.name).residue;
      residue = summand.negate ? workshop.ring.subtract(residue, term) : workshop.ring.add(residue, term);
    }
    return Pedigree{residue};
  }

  void run(const Workshop& workshop, const Task& task, TaskContext& context) const {
    if (index) {
      Natural limbs(target.layout.limbs_of_run(*index));
      const u64 carry = add_up(limbs, *index * target.layout.run_limbs, workshop);
      RunWriter writer(workshop, target, *index);
      writer.add(limbs, carry);
      return writer.publish(context);
    }
    const std::optional<Pedigree> wanted = expected(workshop);
    if (is_one_task()) {
      Natural value(target.layout.limbs);
      add_up(value, 0, workshop);
      const Pedigree pedigree{workshop.ring.of(value)};
      if (!wanted || wanted->residue == pedigree.residue)
        return context.publish(*write_integer(workshop.store, task.name, value, wanted.value_or(pedigree)));
    } else if (const auto head = join_runs(workshop, target, wanted)) {
      return context.publish(*head);
    }
    give_up(workshop);
  }

  // The fault may lie in an unchecked estimate, so all the steps of this expression are done again.
  [[noreturn]] void give_up(const Workshop& workshop) const {
    FolderShelf shelf(workshop.store.root);
    for (const std::string& name : {target.name, estimate}) {
      if (name.empty()) continue;
      shelf.remove(name);
      shelf.remove(steps_of(name));
    }
    for (const Summand& summand : counted(workshop, equals)) {
      if (workshop.store.has(summand.name)) workshop.suspect(summand.name, summand.limbs);
    }
    for (const std::string& factor : factors) workshop.suspect(factor, target.layout.limbs);
    throw BadShard::missing(target.name, "failed its residue check");
  }
};
PQRSA_RECORD(Add, target, terms, equals, constant, estimate, factors, index)

}  // namespace

Graph Graph::in_stage(const std::string& stage, u64 level) const {
  Graph graph = *this;
  graph.stage_ = stage;
  graph.level_ = level;
  return graph;
}

Task Graph::task(const std::string& name, u64 memory_bytes) const {
  return {.name = name,
          .stage = stage_,
          .level = level_,
          .memory_bytes = memory_bytes,
          .place = Place::kAnywhere};
}

Stored Graph::product(const std::string& name, const Stored& a, const Stored& b) const {
  const ProductSpec spec{.task = task(name), .limbs = a.limbs + b.limbs};
  const auto recipe = std::make_shared<const Recipe>(product_recipe(*this, spec, a, b));
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = product_scratch(name) + spent_of({a, b})] { return spent; }},
          spec.limbs};
}

Stored Graph::sum(const std::string& name, const Sum& sum, u64 work) const {
  constexpr u64 kBytesPerLimb = 2 * kLimbBytes;  // The run, and one term.
  constexpr u64 kMostRuns = u64{1} << 16, kLeastRunLimbs = 8;
  const u64 by_memory = std::bit_floor(planner_->share_bytes(sum.limbs * kBytesPerLimb) / kBytesPerLimb);
  const u64 run_limbs =
      std::max({std::min(by_memory, segment_limbs()), ceil_div(sum.limbs, kMostRuns), kLeastRunLimbs});
  const RunTarget target{
      name,
      {sum.limbs, run_limbs, ceil_div(sum.limbs, run_limbs), fmt::format("sum{}", run_limbs)},
      sum.part ? sum.part->name : ""};
  const Add add{target,       summands_of(sum.terms), summands_of(sum.equals),
                sum.constant, sum.estimate,           sum.factors};
  Task whole = task(name, std::min(run_limbs, sum.limbs) * kBytesPerLimb).doing(add);
  const Nodes part = sum.part ? Nodes{*sum.part} : Nodes{};
  const Nodes runs =
      Nodes::alike(add.is_one_task() ? 0 : target.layout.segments, [whole, add, part](u64 index) {
        Add own = add;
        own.index = index;
        Task run = whole.doing(own);
        run.name = add.target.layout.segment_name(add.target.name, index);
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
  add_steps<Add>(operations, workshop);
}

}  // namespace pqrsa
