#include "huge/modular.h"

#include <fmt/format.h>

#include "arith/divide.h"

namespace pqrsa {
namespace {

// The peak memory of the two tasks below, in multiples of N and of the reciprocal.
constexpr u64 kProductMemoryShare = 28;
constexpr u64 kReciprocalMemoryShare = 12;

constexpr u64 kGuardLimbs = 4;  // As in arith/divide.cpp.
constexpr u64 kLeastNewtonLimbs = 16;

// The most that a product of two factors has beyond N's length.
u64 quotient_limbs(u64 n_limbs) { return n_limbs + 2 * kFactorExcessLimbs + 1; }

i64 as_shift(u64 limbs) { return static_cast<i64>(limbs); }

// In products of two numbers of that length: a reciprocal by Newton's steps, and a product with its
// reduction.
constexpr double kReciprocalProducts = 2.6, kModularProducts = 2.6;

struct Reciprocal {
  static constexpr const char* kOperation = "reciprocal";
  std::string n;
  u64 first = 0, count = 0, precision = 0;
  i64 bias = 0;

  Cost cost() const {
    return {.products = {{kReciprocalProducts, precision, precision}},
            .passed_limbs = precision,
            .read_limbs = count,
            .written_limbs = precision + 2};
  }

  void run(const Workshop& workshop, const Task& task, TaskContext& context) const {
    Natural x = reciprocal(Operand(workshop, n).read(first, count), precision);
    (bias < 0 ? subtract_from : add_to)(x, std::array<u64, 1>{static_cast<u64>(std::abs(bias))});
    workshop.publish(task, context, x);
  }
};
PQRSA_RECORD(Reciprocal, n, first, count, precision, bias)

// Each reduction is checked by residues: the product's is carried from its factors, and is that of q N + r.
struct ModularProduct {
  static constexpr const char* kOperation = "modular_product";
  Operand::Name modulo;
  std::vector<Operand::Name> factors;  // One without a name stands for the product so far.

  Cost cost() const {
    const u64 limbs = modulo.limbs, steps = factors.size() - 1;
    Cost cost{.products = {{kReciprocalProducts, limbs / 2, limbs / 2},
                           {kModularProducts * real(steps), limbs, limbs}},
              .passed_limbs = (steps + 1) * limbs,
              .read_limbs = limbs,
              .written_limbs = limbs};
    for (const Operand::Name& factor : factors) cost.read_limbs += factor.limbs;
    return cost;
  }

  void run(const Workshop& workshop, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(ModularProduct, modulo, factors)

void ModularProduct::run(const Workshop& workshop, const Task& task, TaskContext& context) const {
  const ResidueRing& ring = workshop.ring;
  Operand modulus(workshop, modulo.name);
  const Natural n = modulus.read(0, modulo.limbs);
  // Two steps with half the reciprocal take a little less work than one with all of it, and much less memory.
  const Divisor divisor(n, ceil_div(quotient_limbs(n.size()), 2));
  Natural value;
  Residue residue{};
  for (const Operand::Name& entry : factors) {
    Natural factor;
    Residue of_factor = residue;
    if (!entry.name.empty()) {
      Operand operand(workshop, entry.name);
      factor = operand.read(0, entry.limbs);
      of_factor = operand.pedigree().residue;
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
                            ring.multiply(ring.of(quotient), modulus.pedigree().residue));
  }
  workshop.check(task.name, value, {residue});
  context.publish(*write_integer(workshop.store, task.name, value, Pedigree{residue}));
}

// arith/divide.h's reciprocal, plus `bias`. Each step starts from an estimate that is too small, so its error
// has a known sign.
Stored stored_reciprocal(const Graph& graph, const std::string& name, const Stored& n, u64 precision,
                         i64 bias) {
  const u64 top = std::min(n.limbs, precision + kGuardLimbs), memory = reciprocal_bytes(precision);
  if (precision <= kLeastNewtonLimbs || graph.planner().fits_ordinary_worker(memory)) {
    const Reciprocal step{n.node.name, n.limbs - top, top, precision, bias};
    return {task_node(graph.task(name, memory).doing(step), {n.node}), precision + 2};
  }
  const u64 half = precision / 2 + 2;
  const auto step = [&](const char* which) { return step_name(name, which); };
  const Stored y = stored_reciprocal(
      graph, fs::path(name).replace_filename(fmt::format("reciprocal-{}.h5", half)), n, half, -4);
  const Stored d = top == n.limbs ? n : graph.slice(step("top"), n, n.limbs - top, top);
  const Term excess{graph.product(step("unit"), d, kept(y)), as_shift(precision + 2) - as_shift(top + half),
                    true};
  const Stored error = graph.sum(step("error"), {.limbs = precision - half + 3, .terms = {excess}});
  const Stored correction = graph.product(step("correction"), kept(y), error);
  return graph.sum(name, {.limbs = precision + 2,
                          .terms = {{y, as_shift(precision - half)}, {correction, -as_shift(half + 2)}},
                          .constant = bias});
}

}  // namespace

u64 modular_product_bytes(u64 n_limbs) { return kProductMemoryShare * n_limbs * kLimbBytes; }

u64 reciprocal_bytes(u64 precision_limbs) {
  return kReciprocalMemoryShare * (precision_limbs + kGuardLimbs) * kLimbBytes;
}

Modulus::Modulus(const Graph& graph, const std::string& folder, const Stored& n, u64 fraction_limbs)
    : n_(kept(n)),
      precision_limbs_(std::max(quotient_limbs(n.limbs), fraction_limbs) + 2),
      reciprocal_(kept(stored_reciprocal(graph.in_stage("reciprocal"), folder + "/reciprocal.h5", n_,
                                         precision_limbs_, 3))) {}

// Both the value's top and the reciprocal are rounded up, by less than 1/B of a quotient's unit each. So the
// estimate is the quotient or one more, and the rest is above -N.
Stored Modulus::reduce(const Graph& graph, const std::string& name, const Stored& value) const {
  const auto step = [&](const char* which) { return step_name(name, which); };
  const u64 dropped = n_.limbs - 2, limbs = quotient_limbs(n_.limbs);
  const Stored top = graph.slice(step("top"), kept(value), dropped, limbs + 2, 1);
  const Stored quotient = graph.slice(step("quotient"), graph.product(step("scaled"), top, reciprocal_),
                                      precision_limbs_ + 2, limbs);
  const Stored multiple = graph.product(step("multiple"), quotient, n_);
  const Stored rest =
      graph.sum(step("rest"), {.limbs = n_.limbs + 1, .terms = {{kept(value)}, {kept(multiple), 0, true}}});
  const Term correction{.value = n_, .if_negative = true};
  return graph.sum(name, {.limbs = n_.limbs,
                          .terms = {{rest}, correction},
                          .estimate = reciprocal_.node.name,
                          .equals = {{value}, {multiple, 0, true}, correction}});
}

Stored Modulus::product(const Graph& graph, const std::string& name, const PowerTerms<Stored>& terms) const {
  const std::vector<const Stored*> factors = power_steps(terms);
  CHECK(factors.size() >= 2);
  std::vector<Stored> operands;
  for (const PowerTerm<Stored>& term : terms) {
    CHECK(term.base.limbs <= n_.limbs + kFactorExcessLimbs);
    if (term.exponent != 0) operands.push_back(term.base);
  }
  const u64 memory = modular_product_bytes(n_.limbs);
  if (graph.planner().fits_ordinary_worker(memory)) {
    ModularProduct step{name_of(n_)};
    for (const Stored* factor : factors)
      step.factors.push_back(factor != nullptr ? name_of(*factor) : Operand::Name());
    const Task task = graph.task(name, memory).doing(step);
    return {task_node(task, nodes_of(operands) + Nodes{n_.node}, spent_of(operands)), n_.limbs};
  }
  Stored value = kept(*factors[0]);
  for (u64 i = 1; i < factors.size(); ++i) {
    const std::string next = i + 1 == factors.size() ? name : fmt::format("{}.{}.h5", name, i);
    value = reduce(
        graph, next,
        graph.product(step_name(next, "product"), value, kept(factors[i] != nullptr ? *factors[i] : value)));
  }
  return also_spending(value, spent_of(operands));
}

Stored Modulus::fraction(const Graph& graph, const std::string& name, const Stored& x, u64 limbs) const {
  CHECK(limbs + 2 <= precision_limbs_);
  return graph.slice(name, graph.product(step_name(name, "scaled"), x, reciprocal_),
                     n_.limbs + precision_limbs_ - limbs, limbs);
}

void add_modular_operations(Operations& operations, const Workshop& workshop) {
  add_steps<Reciprocal, ModularProduct>(operations, workshop);
}

}  // namespace pqrsa
