#include "engine/integers/modular.h"

#include <fmt/format.h>

#include "engine/integers/formula.h"
#include "engine/integers/linear_passes.h"
#include "math/arith/divide.h"

namespace pqrsa {
namespace {

// The peak memory of the two tasks below, in multiples of N and of the reciprocal.
constexpr u64 kProductMemoryShare = 30;
constexpr u64 kReciprocalMemoryShare = 13;

constexpr u64 kGuardLimbs = 4;  // As in math/arith/divide.cpp.
constexpr u64 kLeastNewtonLimbs = 16;

// The most that a product of two factors has beyond N's length.
u64 quotient_limbs(u64 n_limbs) { return n_limbs + 2 * kFactorExcessLimbs + 1; }

i64 as_shift(u64 limbs) { return static_cast<i64>(limbs); }

// In products of two numbers of that length: a reciprocal by Newton's steps, and a reduction with half
// of one and with all of it.
constexpr double kReciprocalProducts = 1.8, kHalvedReductionProducts = 1.7, kReductionProducts = 1.3;

struct Reciprocal {
  static constexpr const char* kOperation = "reciprocal";
  std::string n;
  u64 first = 0, count = 0, precision = 0;
  u64 bias = 0;

  Cost cost() const {
    return {.products = {{kReciprocalProducts, precision, precision}},
            .passed_limbs = precision,
            .read_limbs = count,
            .written_limbs = precision + 2};
  }
  std::vector<std::string> operands() const { return {n}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    DoubleCheck double_check;
    double_check.watch(env.store, kDoubleCheckEstimates, [&] {
      Natural x = reciprocal(Operand(env, n).read(first, count), precision);
      subtract_from(x, std::array{bias});
      double_check.see(x);
      if (double_check.may_publish(task.name)) env.publish(task, context, x);
    });
  }
};
PQRSA_RECORD(Reciprocal, n, first, count, precision, bias)

// Each reduction is checked by residues: the product's is carried from its factors, and is that of q N + r.
struct ModularProduct {
  static constexpr const char* kOperation = "modular_product";
  Operand::Name modulo;
  std::vector<Operand::Name> factors;  // One without a name stands for the product so far.
  Operand::Name reciprocal;            // Without a name, it makes its own.

  Cost cost() const {
    const u64 limbs = modulo.limbs, steps = factors.size() - 1;
    const bool own = reciprocal.name.empty();
    Cost cost{.products = {{own ? kReciprocalProducts : 0, limbs / 2, limbs / 2},
                           {(1 + (own ? kHalvedReductionProducts : kReductionProducts)) * real(steps), limbs,
                            limbs}},
              .passed_limbs = (steps + 1) * limbs,
              .read_limbs = limbs + reciprocal.limbs,
              .written_limbs = limbs};
    for (const Operand::Name& factor : factors) {
      cost.read_limbs += factor.limbs;
      if (factor.name.empty()) cost.products.back().count -= 1.0 / 3;  // A square.
    }
    return cost;
  }

  std::vector<std::string> operands() const {
    std::vector<std::string> names{modulo.name, reciprocal.name};
    for (const Operand::Name& factor : factors) names.push_back(factor.name);
    std::erase(names, "");
    return names;
  }

  // A stored reciprocal is unchecked, so once that is in doubt the task relies on nothing but itself.
  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const bool own = reciprocal.name.empty() || env.store.has(kDoubleCheckEstimates);
    try {
      compute(env, task, context, own);
    } catch (const WrongResult&) {
      if (own) throw;
      throw CheckEquation{.estimates = {reciprocal.name}}.investigate(env, failed_check(task.name));
    }
  }
  void compute(const TaskEnvironment& env, const Task& task, TaskContext& context, bool own) const;
};
PQRSA_RECORD(ModularProduct, modulo, factors, reciprocal)

void ModularProduct::compute(const TaskEnvironment& env, const Task& task, TaskContext& context,
                             bool own) const {
  const ResidueRing& ring = env.ring;
  Operand modulus(env, modulo.name);
  const Natural n = modulus.read(0, modulo.limbs);
  // For two reductions, half a reciprocal takes as little work as a whole one, and less memory.
  const u64 limbs = quotient_limbs(n.size()) + kReciprocalGuardLimbs + 2;
  const Divisor divisor =
      own ? Divisor(n, ceil_div(quotient_limbs(n.size()), 2))
          : Divisor(n, Operand(env, reciprocal.name).read(reciprocal.limbs - limbs, limbs));
  Natural value;
  Residue residue{};
  for (const Operand::Name& entry : factors) {
    Natural factor;
    Residue of_factor = residue;
    if (!entry.name.empty()) {
      Operand operand(env, entry.name);
      factor = operand.read(0, entry.limbs);
      of_factor = operand.expected_residue().residue;
    }
    if (value.size() == 0) {
      value = std::move(factor);
      residue = of_factor;
      continue;
    }
    const ConstLimbs other = entry.name.empty() ? value : factor;
    Natural product(value.size() + other.size());
    multiply(product, value, other);
    value = {};
    factor = {};
    Natural quotient(quotient_limbs(n.size()));
    assign(quotient, {});
    value = divisor.reduce_vartime(product, quotient);
    residue = ring.subtract(ring.multiply(residue, of_factor),
                            ring.multiply(ring.of(quotient), modulus.expected_residue().residue));
  }
  env.check(task.name, value, {residue});
  context.publish(*write_integer(env.store, task.name, value, ExpectedResidue{residue}));
}

// A remainder's check passes with any quotient, so this one shows that one subtraction of N is enough.
struct CheckRest {
  static constexpr const char* kOperation = "check_rest";
  std::string rest;
  Operand::Name n;
  std::vector<std::string> estimates;

  Cost cost() const { return {.read_files = 2}; }
  std::vector<std::string> operands() const { return {rest, n.name}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const auto top = [&](const std::string& name) { return to_mpz(Operand(env, name).read(n.limbs - 2, 3)); };
    if (2 * top(rest) <= 3 * top(n.name)) return context.publish(*write_shard(env.store, task.name, {}));
    throw CheckEquation{.estimates = estimates}.investigate(
        env, BadShard::missing(rest, "is too large for a remainder"));
  }
};
PQRSA_RECORD(CheckRest, rest, n, estimates)

// math/arith/divide.h's reciprocal, less `bias`. Each step starts from an estimate y that is too small, so
// the complement of a window of N y is its error. All steps lie in one folder, since only the last is ever
// checked.
Stored stored_reciprocal(const Graph& graph, const std::string& last, const std::string& name,
                         const Stored& n, u64 precision, u64 bias) {
  const u64 top = std::min(n.limbs, precision + kGuardLimbs), memory = reciprocal_bytes(precision);
  const bool shared = graph.planner().is_worth_sharing({precision / 2, precision / 2, precision}, 1);
  if (precision <= kLeastNewtonLimbs || (graph.planner().fits_ordinary_worker(memory) && !shared)) {
    const Reciprocal step{n.node.name, n.limbs - top, top, precision, bias};
    return {task_node(graph.integer_task(name, memory).doing(step), {n.node}), precision + 2};
  }
  const u64 half = precision / 2 + 2;
  const Stored y = stored_reciprocal(graph, last, step_name(last, fmt::format("half-{}", half)), n, half, 4);
  const View by_y{.value = kept(y), .kept_in = steps_of(name) + "/kept"};
  const Stored excess = graph.product(
      step_name(name, "excess"),
      Product::middle(n, by_y, as_shift(n.limbs + half) - as_shift(precision + 2), precision - half + 3));
  return graph.product(name, {.part = ProductPart::kWindow,
                              .factors = {{.value = excess, .complement = true}, by_y},
                              .first = half + 2,
                              .limbs = precision + 2,
                              .addends = {{y, as_shift(precision - half)}},
                              .constant = -as_shift(bias)});
}

}  // namespace

u64 modular_product_bytes(u64 n_limbs) { return kProductMemoryShare * n_limbs * kLimbBytes; }

u64 reciprocal_bytes(u64 precision_limbs) {
  return kReciprocalMemoryShare * (precision_limbs + kGuardLimbs) * kLimbBytes;
}

Modulus::Modulus(const Graph& graph, const std::string& folder, const Stored& n, u64 fraction_limbs)
    : n_{.value = kept(n), .kept_in = folder + "/kept-modulus"},
      has_fractions_(fraction_limbs != 0),
      precision_limbs_(std::max(quotient_limbs(n.limbs), fraction_limbs) + kReciprocalGuardLimbs),
      reciprocal_{.value = kept(stored_reciprocal(graph.in_stage("reciprocal"), folder + "/reciprocal.h5",
                                                  folder + "/reciprocal.h5", n_.value, precision_limbs_, 3)),
                  .kept_in = folder + "/kept-reciprocal"} {}

// The top of x, the reciprocal and their product are each rounded down, by about 1/B of a quotient's unit. So
// the estimate is the quotient or, if the remainder is tiny, one less.
Stored Modulus::reduced(const Graph& graph, const std::string& name, const Stored& x, bool exact) const {
  const Stored& n = n_.value;
  const std::string rest_name = exact ? step_name(name, "lazy") : name;
  const u64 limbs = std::max(x.limbs, n.limbs) - n.limbs + 1;
  // A short quotient needs only the reciprocal's top.
  const u64 unused = 2 * limbs < precision_limbs_ ? precision_limbs_ - limbs - kReciprocalGuardLimbs : 0;
  const View by_reciprocal =
      unused == 0 ? reciprocal_ : View{reciprocal_.value, as_shift(unused), reciprocal_.limbs - unused};
  const Stored quotient =
      graph.product(step_name(rest_name, "estimate"),
                    {.part = ProductPart::kWindow,
                     .factors = {{kept(x), as_shift(n.limbs - 2), limbs + 1}, by_reciprocal},
                     .first = precision_limbs_ - unused + 2,
                     .limbs = limbs});
  std::vector<std::string> unchecked = estimates();
  unchecked.push_back(quotient.node.name);
  Stored rest = graph.product(rest_name, {.part = ProductPart::kRest,
                                          .factors = {{quotient}, n_},
                                          .limbs = n.limbs + 1,
                                          .addends = {{x}},
                                          .estimates = unchecked});
  if (!exact) return rest;
  // Another copy may be N more or less.
  rest.node.checks = rest_name + ".checks";
  const Node order = comparison(graph, rest.node.checks + "/order.h5", rest, n);
  unchecked.push_back(rest_name);
  const Node small =
      task_node(graph.task(rest.node.checks + "/small.h5").doing(CheckRest{rest_name, name_of(n), unchecked}),
                {rest.node, n.node});
  return after(
      {rest.node, small},
      graph.sum(name,
                {.limbs = n.limbs, .terms = {{rest}, {n, 0, true}}, .checked = true, .comparison = order}));
}

Stored Modulus::product(const Graph& graph, const std::string& name, const PowerTerms<Stored>& terms,
                        bool exact) const {
  const Stored& n = n_.value;
  const std::vector<const Stored*> factors = power_steps(terms);
  CHECK(factors.size() >= 2);
  std::vector<Stored> operands;
  for (const PowerTerm<Stored>& term : terms) {
    CHECK(term.base.limbs <= n.limbs + kFactorExcessLimbs);
    if (term.exponent != 0) operands.push_back(term.base);
  }
  const u64 memory = modular_product_bytes(n.limbs);
  if (graph.planner().fits_ordinary_worker(memory) &&
      !graph.planner().is_worth_sharing({n.limbs, n.limbs, 2 * n.limbs}, 1)) {
    ModularProduct step{name_of(n)};
    for (const Stored* factor : factors)
      step.factors.push_back(factor != nullptr ? name_of(*factor) : Operand::Name());
    if (has_fractions_) step.reciprocal = name_of(reciprocal_.value);
    const Nodes inputs =
        nodes_of(operands) + Nodes{n.node} + (has_fractions_ ? Nodes{reciprocal_.value.node} : Nodes{});
    return {task_node(graph.integer_task(name, memory).doing(step), inputs, spent_of(operands)),
            n.limbs + (exact ? 0 : 1)};
  }
  // A base that is a factor several times is transformed once.
  const std::string kept_in = name + ".kept";
  const auto base = [&](const Stored* x) {
    return View{.value = kept(*x), .kept_in = std::ranges::count(factors, x) > 1 ? kept_in : ""};
  };
  View value = base(factors[0]);
  for (u64 i = 1; i < factors.size(); ++i) {
    const bool last = i + 1 == factors.size();
    const std::string next = last ? name : fmt::format("{}.{}.h5", name, i);
    const View other = factors[i] != nullptr ? base(factors[i]) : value;
    const Product product{.factors = {value, other}, .limbs = value.limbs + other.limbs};
    value = {reduced(graph, next, graph.product(step_name(next, "product"), product), exact && last)};
  }
  return also_spending(value.value, spent_of(operands) + Nodes{named(kept_in)});
}

Stored Modulus::fraction(const Graph& graph, const std::string& name, const Stored& x, u64 limbs) const {
  CHECK(limbs + kReciprocalGuardLimbs <= precision_limbs_);
  return graph.product(name, {.part = ProductPart::kWindow,
                              .factors = {{x}, reciprocal_},
                              .first = n_.limbs + precision_limbs_ - limbs,
                              .limbs = limbs});
}

void add_modular_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<Reciprocal, ModularProduct, CheckRest>(operations, env);
}

}  // namespace pqrsa
