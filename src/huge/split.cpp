#include "huge/split.h"

#include <fmt/format.h>

#include "huge/graph.h"

namespace pqrsa {
namespace {

// In lengths of one piece: the sum so far, and the digit that is cut from it. A step adds its two pieces (2),
// their product's tiles and result (18), and the next sum (2).
constexpr u64 kCarriedShare = 4, kStepShare = 22;

// What follows the recipe's inputs waits for that much space.
Recipe taking(u64 bytes, Recipe recipe) {
  recipe.then = [bytes, then = recipe.then] {
    Recipe next = then();
    if (next.scratch.way.empty()) next.scratch = reservation("steps", 0);
    next.scratch.needed_bytes = next.scratch.held_bytes = bytes;
    return next;
  };
  return recipe;
}

}  // namespace

u64 least_product_scratch_bytes(u64 product_limbs) { return ceil_div(9 * product_limbs, 4) * kLimbBytes; }

u64 split_piece_limbs(u64 long_limbs, u64 short_limbs, u64 budget_bytes) {
  const u64 product = long_limbs + short_limbs;
  const u64 budget = std::max(budget_bytes, least_product_scratch_bytes(product)) / kLimbBytes;
  const u64 most = std::max<u64>(
      1, std::min((budget - product) / (kCarriedShare + kStepShare), (budget - 2 * product) / kCarriedShare));
  return ceil_div(long_limbs, std::max<u64>(2, ceil_div(long_limbs, most)));
}

// The pieces and sums are not checked, but the whole is, against the operands' residues.
Recipe split_recipe(const Graph& outer, const ProductSpec& spec, const Stored& a, const Stored& b) {
  const u64 budget = outer.planner().scratch().product_bytes;
  const u64 piece = split_piece_limbs(std::max(a.limbs, b.limbs), std::min(a.limbs, b.limbs), budget);
  const u64 a_pieces = ceil_div(a.limbs, piece), b_pieces = ceil_div(b.limbs, piece),
            digits = a_pieces + b_pieces - 1;
  const Graph graph = outer.unbounded().in_stage(spec.task.stage, spec.task.level);
  const auto piece_of = [&](const std::string& name, const Stored& x, u64 index) {
    return graph.slice(name, kept(x), index * piece, std::min(piece, x.limbs - index * piece));
  };

  // The digits hold their space throughout. Each step in turn takes the rest, and then their copy into the
  // result.
  const u64 held = (a.limbs + b.limbs + kCarriedShare * piece) * kLimbBytes,
            rest = budget - std::min(budget, held);

  Sum whole{.limbs = spec.limbs, .factors = {a.node.name, b.node.name}, .part = spec.part};
  std::vector<Term> so_far;  // Empty only at the first step.
  Nodes before;
  for (u64 digit = 0; digit < digits; ++digit) {
    for (u64 i = digit - std::min(digit, b_pieces - 1); i <= std::min(digit, a_pieces - 1); ++i) {
      const std::string name = step_name(spec.task.name, fmt::format("{}-sum-{}-{}", piece, i, digit - i));
      const Stored left = piece_of(step_name(name, "a"), a, i),
                   right = piece_of(step_name(name, "b"), b, digit - i);
      Stored product = graph.product(step_name(name, "product"), left, right);
      product.node.likeness = fmt::format("{}: pieces of {} and {}", graph.stage(), left.limbs, right.limbs);
      so_far.push_back({product});
      Stored sum = after(before, graph.sum(name, {.limbs = 2 * piece + 1, .terms = so_far}));
      sum.node.recipe = [rest, recipe = sum.node.recipe] { return taking(rest, recipe()); };
      so_far = {{sum}};
      before = {sum.node};
    }
    Stored low = so_far[0].value;
    if (digit + 1 < digits)
      low = graph.slice(step_name(spec.task.name, fmt::format("{}-digit-{}", piece, digit)), kept(low), 0,
                        piece);
    whole.terms.push_back({low, static_cast<i64>(digit * piece)});
    so_far[0].shift = -static_cast<i64>(piece);
    before = {low.node};
  }
  Recipe recipe = taking(rest, graph.sum(spec.task.name, whole, spec.task.work).node.recipe());
  recipe.scratch = reservation(fmt::format("steps-{}", piece), held);
  recipe.scratch.needed_bytes = budget;
  return recipe;
}

}  // namespace pqrsa
