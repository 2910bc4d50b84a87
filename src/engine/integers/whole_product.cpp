#include "engine/integers/whole_product.h"

#include "engine/integers/double_check.h"
#include "engine/integers/part_file.h"
#include "math/arith/multiply.h"

namespace pqrsa {
namespace {

// It may have zero limbs on top.
Natural evaluate(const TaskEnvironment& env, const Formula& formula) {
  std::vector<Natural> values;
  std::vector<Factor> operands;
  for (const Window& window : formula.operands()) {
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

}  // namespace

Cost WholeProduct::cost() const {
  const ProductSizes sizes = formula.sizes();
  Cost cost{.products = {sizes.work(real(sizes.operands + 1))},
            .passed_limbs = formula.limbs,
            .read_limbs = limbs_within(formula.addends, UINT64_MAX / 2),
            .written_limbs = formula.limbs,
            .read_files = sizes.operands,
            .held_limbs = part.empty() ? formula.limbs : 0};
  for (const Window& operand : formula.operands()) cost.read_limbs += operand.limbs;
  return cost;
}

void WholeProduct::run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
  const Store& store = env.store;
  const Identity identity = formula.identity();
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

}  // namespace pqrsa
