#include "engine/integers/product.h"

#include <fmt/format.h>

#include "engine/integers/graph.h"

namespace pqrsa {
namespace {

// In lengths of one piece: the sum so far, and the digit that is cut from it. A step adds its two pieces (2),
// their product's tiles and result (18), and the next sum (2).
constexpr u64 kCarriedShare = 4, kStepShare = 22;

// What follows the recipe's inputs waits for that much space.
Recipe taking(u64 bytes, Recipe recipe) {
  recipe.then = [bytes, then = recipe.then] {
    Recipe next = then();
    next.scratch = {bytes, bytes};
    return next;
  };
  return recipe;
}

}  // namespace

u64 least_product_scratch_bytes(u64 product_limbs) { return ceil_div(9 * product_limbs, 4) * kLimbBytes; }

bool is_tile_or_piece(const std::string& name) {
  const u64 steps = name.find(steps_of("") + "/");
  return name.find(TileNames::all_of("") + "/") != std::string::npos ||
         (steps != std::string::npos && (name.find("-sum", steps) != std::string::npos ||
                                         name.find("-digit-", steps) != std::string::npos));
}

u64 split_piece_limbs(const ProductSizes& sizes, u64 budget_bytes) {
  const u64 product = sizes.product_limbs, long_limbs = sizes.long_limbs;
  const u64 budget = std::max(budget_bytes, least_product_scratch_bytes(product)) / kLimbBytes;
  const u64 most = std::max<u64>(
      1, std::min((budget - product) / (kCarriedShare + kStepShare), (budget - 2 * product) / kCarriedShare));
  return ceil_div(long_limbs, std::max<u64>(2, ceil_div(long_limbs, most)));
}

// The pieces and sums are not checked, but the whole is, as it would be in any other way.
Recipe split_recipe(const Graph& outer, const ProductSpec& spec) {
  const Product& formula = spec.product;
  const ProductSizes sizes = formula.formula().sizes();
  const u64 budget = outer.planner().scratch().product_bytes, end = formula.first + formula.limbs;
  const u64 piece = split_piece_limbs(sizes, budget);
  const Graph graph = outer.unbounded().in_stage(spec.task.stage, spec.task.level);
  const auto piece_of = [&](const std::string& name, const View& x, u64 index) {
    return graph.sum(name,
                     {.limbs = std::min(piece, x.limbs - index * piece),
                      .terms = {{kept(x.value), -x.first - static_cast<i64>(index * piece), x.complement}},
                      .constant = x.complement ? -1 : 0});
  };

  // The digits hold their space throughout. Each step in turn takes the rest, and then their copy into the
  // result.
  const u64 held = (formula.limbs + kCarriedShare * piece) * kLimbBytes,
            rest = budget - std::min(budget, held);

  Sum whole{.limbs = formula.limbs,
            .constant = formula.constant,
            .identity = formula.formula().identity(),
            .part = spec.part};
  for (const Term& addend : formula.addends)
    whole.terms.push_back({kept(addend.value), addend.shift, addend.negate});
  u64 digits = 0;
  for (u64 k = 0; k < formula.factors.size(); k += 2)
    digits = std::max(digits, ceil_div(formula.factors[k].limbs, piece) +
                                  ceil_div(formula.factors[k + 1].limbs, piece) - 1);
  digits = std::min(digits, ceil_div(end, piece));
  std::vector<Term> so_far;  // Empty only at the first step.
  Nodes before;
  for (u64 digit = 0; digit < digits; ++digit) {
    for (u64 k = 0; k < formula.factors.size(); k += 2) {
      const View &a = formula.factors[k], &b = formula.factors[k + 1];
      for (u64 i = digit - std::min(digit, ceil_div(b.limbs, piece) - 1); i <= digit && i * piece < a.limbs;
           ++i) {
        const std::string name =
            step_name(spec.task.name, fmt::format("{}-sum{}-{}-{}", piece, k, i, digit - i));
        const Stored left = piece_of(step_name(name, "a"), a, i),
                     right = piece_of(step_name(name, "b"), b, digit - i);
        Stored product = graph.product(step_name(name, "product"), left, right);
        product.node.likeness =
            fmt::format("{}: pieces of {} and {}", graph.stage(), left.limbs, right.limbs);
        so_far.push_back({product});
        Stored sum = after(before, graph.sum(name, {.limbs = 2 * piece + 1, .terms = so_far}));
        sum.node.recipe = [rest, recipe = sum.node.recipe] { return taking(rest, recipe()); };
        so_far = {{sum}};
        before = {sum.node};
      }
    }
    // A digit below a window counts only through what it carries.
    Stored low = so_far[0].value;
    so_far[0].shift = -static_cast<i64>(piece);
    if (digit + 1 < digits && (digit + 1) * piece <= formula.first) continue;
    if (digit + 1 < digits)
      low = graph.slice(step_name(spec.task.name, fmt::format("{}-digit-{}", piece, digit)), kept(low), 0,
                        piece);
    whole.terms.push_back({low, static_cast<i64>(digit * piece) - static_cast<i64>(formula.first),
                           formula.part == ProductPart::kRest});
    before = {low.node};
  }
  Recipe recipe = taking(rest, graph.sum(spec.task.name, whole, spec.task.work).node.recipe());
  recipe.scratch = {budget, held};
  return recipe;
}

}  // namespace pqrsa
