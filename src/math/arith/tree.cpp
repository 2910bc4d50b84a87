#include "math/arith/tree.h"

#include <algorithm>

#include "base/threads.h"
#include "math/arith/divide.h"
#include "math/arith/tuning.h"

namespace pqrsa {
namespace {

constexpr u64 kGuardLimbs = kFractionGuardLimbs;

// Threads take whole nodes, unless more of them can share each product.
void for_each_node(u64 count, u64 node_limbs, const std::function<void(u64)>& body) {
  const auto some = [&](u64 first, u64 last) {
    for (u64 j = first; j < last; ++j) {
      throw_if_interrupted();
      body(j);
    }
  };
  const u64 sharing = std::min(thread_count(), node_limbs / tuning.threaded_values);
  count < sharing ? some(0, count) : parallel_ranges(count, some);
}

// One transform serves all that is done with two neighbours: their product, the descent and the sums.
Transform transform_of_pair(u64 left_limbs, u64 right_limbs) {
  return transform_for(left_limbs + right_limbs + kGuardLimbs + kWindowGuardLimbs, right_limbs + 1,
                       ceil_div(left_limbs, right_limbs + 1) + 1);
}

struct Pair {
  u64 index;
  Factor left, right;  // The last pair of a level may have an empty right node.
  const Transform& transform;

  u64 limbs() const { return left.limbs.size() + right.limbs.size(); }
};

// If the plan keeps transforms, it may hold them already.
template <class Body>
void for_each_pair(ConstLimbs level, u64 width, LevelPlan& plan, bool transformed, const Body& body) {
  const u64 values = plan.kept.size() == 0 ? 0 : plan.node_values();
  for_each_node(ceil_div(level.size(), 2 * width), 2 * width, [&](u64 j) {
    const auto node = [&](u64 i) {
      return Factor{{clipped(level, i * width, width)},
                    values == 0 ? nullptr : plan.kept.data() + i * values,
                    values != 0 && transformed};
    };
    Pair pair{j, node(2 * j), node(2 * j + 1), (2 * j + 2) * width <= level.size() ? plan.usual : plan.last};
    body(pair);
  });
}

void multiply_pair(Limbs products, Pair& pair, u64 width) {
  const Limbs out = products.subspan(2 * pair.index * width, pair.limbs());
  if (pair.right.limbs.empty()) return assign(out, pair.left.limbs);
  if (pair.left.kept == nullptr || !pair.transform) return multiply(out, pair.left.limbs, pair.right.limbs);
  sum_of_products(out, 0, {&pair.left, &pair.right}, pair.transform);
}

// From the fraction of the parent to those of the pair: x/left = (x/parent) * right, modulo 1.
void descend(Limbs below, ConstLimbs above, Pair& pair, u64 width) {
  const ConstLimbs parent = above.subspan(pair.index * (2 * width + kGuardLimbs), pair.limbs() + kGuardLimbs);
  const Limbs children = below.subspan(2 * pair.index * (width + kGuardLimbs));
  const u64 right_limbs = pair.right.limbs.size();
  if (right_limbs == 0) return assign(children.first(parent.size()), parent);
  KeptOperand fraction(Factor::of_middle(parent), pair.transform);
  sum_of_products(children.first(width + kGuardLimbs), right_limbs, {&fraction, &pair.right}, pair.transform);
  sum_of_products(children.subspan(width + kGuardLimbs, right_limbs + kGuardLimbs), width,
                  {&fraction, &pair.left}, pair.transform);
}

// A node's sum has one limb more than the node, since it is below the node times its count of leaves.
Natural leaf_sums(ConstLimbs values, u64 width) {
  Natural sums(values.size() / width * (width + 1));
  for_each_node(values.size() / width, width, [&](u64 i) {
    assign(sums.slice(i * (width + 1), width + 1), values.subspan(i * width, width));
  });
  return sums;
}

void add_crosswise(Limbs above, ConstLimbs sums, Pair& pair, u64 width) {
  const u64 j = pair.index;
  const Limbs out = above.subspan(j * (2 * width + 1), pair.limbs() + 1);
  Factor left_sum{{sums.subspan(2 * j * (width + 1), pair.left.limbs.size() + 1)}};
  if (pair.right.limbs.empty()) return assign(out, left_sum.limbs);
  Factor right_sum{{sums.subspan((2 * j + 1) * (width + 1), pair.right.limbs.size() + 1)}};
  sum_of_products(out, 0, {&left_sum, &pair.right, &right_sum, &pair.left}, pair.transform);
}

// out = leaf * fraction, rounded to the nearest integer, modulo the leaf.
void round_leaf(Limbs out, Limbs product, ConstLimbs leaf, ConstLimbs leaf_fraction) {
  multiply(product, leaf_fraction, leaf);
  const u64 guard = product[leaf_fraction.size() - 1];
  if (guard != 0 && guard != UINT64_MAX) throw WrongResult("a remainder tree lost its precision");
  assign(out, product.subspan(leaf_fraction.size()));
  if (guard != 0) mpn_add_1(out.data(), out.data(), mp_size(out.size()), 1);
  if (compare(out, leaf) == 0) assign(out, {});
}

}  // namespace

LevelPlan::LevelPlan(u64 level_limbs, u64 width_limbs) {
  if (level_limbs >= 2 * width_limbs) usual = transform_of_pair(width_limbs, width_limbs);
  if (const u64 rest = level_limbs % (2 * width_limbs); rest > width_limbs)
    last = transform_of_pair(width_limbs, rest - width_limbs);
}

void multiply_pairs(Limbs out, ConstLimbs level, u64 width_limbs) {
  LevelPlan plan(level.size(), width_limbs);
  for_each_pair(level, width_limbs, plan, false, [&](Pair& pair) { multiply_pair(out, pair, width_limbs); });
}

Natural product_of(Natural leaves, u64 width_limbs, const std::function<void(u64)>& after_level) {
  Natural next(leaves.size());
  for (u64 level = 1; width_limbs < leaves.size(); ++level, width_limbs *= 2) {
    multiply_pairs(next, leaves, width_limbs);
    leaves.swap(next);
    if (after_level) after_level(level);
  }
  return leaves;
}

u64 product_of_bytes(u64 total_limbs) {
  const u64 half = ceil_div(total_limbs, 2);
  return 2 * total_limbs * kLimbBytes + multiply_scratch_bytes(half, half);
}

ProductAndSum product_and_sum(Natural leaves, ConstLimbs values, u64 width_limbs) {
  Natural sums = leaf_sums(values, width_limbs), above(sums.size()), products(leaves.size());
  for (u64 width = width_limbs; width < leaves.size(); width *= 2) {
    LevelPlan plan(leaves.size(), width);
    for_each_pair(leaves, width, plan, false, [&](Pair& pair) {
      Buffer<double> kept =
          pair.transform ? Buffer<double>(2 * pair.transform.kept_values()) : Buffer<double>();
      pair.left.kept = kept.data();
      pair.right.kept = kept.data() + kept.size() / 2;
      multiply_pair(products, pair, width);
      add_crosswise(above, sums, pair, width);
    });
    leaves.swap(products);
    sums.swap(above);
  }
  return {std::move(leaves), copy_of(sums.slice(0, products.size() + 1))};
}

template <class Body>
void Tree::for_each_pair_of(u64 k, bool transformed, const Body& body) const {
  LevelPlan fresh(leaves_.size(), width_limbs_ << k);
  for_each_pair(level(k), width_limbs_ << k, kept_.contains(k) ? kept_.at(k) : fresh, transformed, body);
}

Tree::Tree(ConstLimbs leaves, u64 width_limbs, u64 spare_bytes) : leaves_(leaves), width_limbs_(width_limbs) {
  const u64 levels = ceil_log2(leaves.size() / width_limbs);
  while (products_.size() < levels) products_.emplace_back(leaves.size());
  for (u64 k = levels; k-- > 0;) {
    LevelPlan plan(leaves.size(), width_limbs << k);
    const u64 values = 2 * ceil_div(leaves.size(), 2 * width_limbs << k) * plan.node_values();
    if (values * sizeof(double) > spare_bytes) break;
    spare_bytes -= values * sizeof(double);
    plan.kept = Buffer<double>(values);
    kept_.emplace(k, std::move(plan));
  }
  for (u64 k = 0; k < levels; ++k)
    for_each_pair_of(k, false, [&](Pair& pair) { multiply_pair(products_[k], pair, width_limbs << k); });
}

Natural Tree::remainders(ConstLimbs fraction) const {
  const ConstLimbs leaves = leaves_;
  const u64 width_limbs = width_limbs_, count = leaves.size() / width_limbs;
  Natural fractions(count * (width_limbs + kGuardLimbs)), below(fractions.size());
  assign(fractions, fraction);
  for (u64 k = products_.size(); k-- > 0;) {
    for_each_pair_of(k, true, [&](Pair& pair) { descend(below, fractions, pair, width_limbs << k); });
    fractions.swap(below);
  }

  Natural result(leaves.size());
  parallel_ranges(count, [&](u64 first, u64 last) {
    Natural product(2 * width_limbs + kGuardLimbs);
    for (u64 i = first; i < last; ++i) {
      round_leaf(result.slice(i * width_limbs, width_limbs), product,
                 leaves.subspan(i * width_limbs, width_limbs),
                 fractions.slice(i * (width_limbs + kGuardLimbs), width_limbs + kGuardLimbs));
    }
  });
  return result;
}

Natural Tree::combine(ConstLimbs values) const {
  Natural sums = leaf_sums(values, width_limbs_), above(sums.size());
  for (u64 k = 0; k < products_.size(); ++k) {
    for_each_pair_of(k, true, [&](Pair& pair) { add_crosswise(above, sums, pair, width_limbs_ << k); });
    sums.swap(above);
  }
  return copy_of(sums.slice(0, leaves_.size() + 1));
}

Natural remainders(ConstLimbs x, ConstLimbs leaves, u64 width_limbs) {
  const Tree tree(leaves, width_limbs);
  Natural fraction(leaves.size() + kGuardLimbs);
  Divisor(tree.root(), fraction.size()).fraction_vartime(fraction, x);
  return tree.remainders(fraction);
}

// Beside the levels: the leaves, the values and two levels of fractions or sums, with their guard limbs (6);
// and eight planes of the root's length in the descent, or fourteen for a product with its sum (0.9 each).
u64 tree_bytes(u64 leaf_count, u64 width_limbs) {
  return std::max<u64>(ceil_log2(leaf_count) + 14, 20) * leaf_count * width_limbs * kLimbBytes;
}

u64 remainders_bytes(u64 leaf_count, u64 width_limbs) {
  // The stored levels, and the division at the root, which peaks at about 32 times the root.
  return (ceil_log2(leaf_count) + 34) * leaf_count * width_limbs * kLimbBytes;
}

}  // namespace pqrsa
