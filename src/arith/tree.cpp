#include "arith/tree.h"

#include <algorithm>

#include "arith/divide.h"
#include "base/threads.h"

namespace pqrsa {
namespace {

constexpr u64 kGuardLimbs = kFractionGuardLimbs;

// Threads take whole nodes while there are enough of them, and otherwise share each product.
void for_each_node(u64 count, const std::function<void(u64)>& body) {
  const auto some = [&](u64 first, u64 last) {
    for (u64 j = first; j < last; ++j) {
      throw_if_interrupted();
      body(j);
    }
  };
  count < thread_count() ? some(0, count) : parallel_ranges(count, some);
}

// From the fractions of the parents to those of `level`: x/left = (x/parent) * right, modulo 1.
void descend(Limbs out, ConstLimbs above, ConstLimbs level, u64 width) {
  for_each_node(ceil_div(level.size(), 2 * width), [&](u64 j) {
    const ConstLimbs left = clipped(level, 2 * j * width, width);
    const ConstLimbs right = clipped(level, (2 * j + 1) * width, width);
    const ConstLimbs parent =
        above.subspan(j * (2 * width + kGuardLimbs), left.size() + right.size() + kGuardLimbs);
    const Limbs children = out.subspan(2 * j * (width + kGuardLimbs));
    if (right.empty()) return assign(children.first(parent.size()), parent);
    const Factor factor = Factor::for_middle(parent, width, width, right.size() + kGuardLimbs);
    factor.middle(children.first(width + kGuardLimbs), right, right.size());
    factor.middle(children.subspan(width + kGuardLimbs, right.size() + kGuardLimbs), left, width);
  });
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

void multiply_pairs(Limbs out, ConstLimbs level, u64 width_limbs) {
  for_each_node(ceil_div(level.size(), 2 * width_limbs), [&](u64 j) {
    const ConstLimbs left = clipped(level, 2 * j * width_limbs, width_limbs);
    const ConstLimbs right = clipped(level, (2 * j + 1) * width_limbs, width_limbs);
    const Limbs product = out.subspan(2 * j * width_limbs, left.size() + right.size());
    right.empty() ? assign(product, left) : multiply(product, left, right);
  });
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

Tree::Tree(ConstLimbs leaves, u64 width_limbs) : leaves_(leaves), width_limbs_(width_limbs) {
  for (u64 k = 0; width_limbs << k < leaves.size(); ++k) {
    products_.emplace_back(leaves.size());
    multiply_pairs(products_.back(), level(k), width_limbs << k);
  }
}

Natural Tree::remainders(ConstLimbs fraction) const {
  const ConstLimbs leaves = leaves_;
  const u64 width_limbs = width_limbs_, count = leaves.size() / width_limbs;
  Natural fractions(count * (width_limbs + kGuardLimbs)), below(fractions.size());
  assign(fractions, fraction);
  for (u64 k = products_.size(); k-- > 0;) {
    descend(below, fractions, level(k), width_limbs << k);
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

// A node's sum has one limb more than the node, since it is below the node times its count of leaves.
Natural Tree::combine(ConstLimbs values) const {
  const u64 count = leaves_.size() / width_limbs_;
  Natural sums(count * (width_limbs_ + 1)), above(sums.size());
  for (u64 i = 0; i < count; ++i)
    assign(sums.slice(i * (width_limbs_ + 1), width_limbs_ + 1),
           values.subspan(i * width_limbs_, width_limbs_));
  for (u64 k = 0, width = width_limbs_; k < products_.size(); ++k, width *= 2) {
    for_each_node(ceil_div(leaves_.size(), 2 * width), [&](u64 j) {
      const ConstLimbs left = clipped(level(k), 2 * j * width, width),
                       right = clipped(level(k), (2 * j + 1) * width, width);
      const ConstLimbs left_sum = sums.slice(2 * j * (width + 1), left.size() + 1);
      const Limbs out = above.slice(j * (2 * width + 1), left.size() + right.size() + 1);
      if (right.empty()) return assign(out, left_sum);
      Natural other(out.size());
      multiply(out, left_sum, right);
      multiply(other, sums.slice((2 * j + 1) * (width + 1), right.size() + 1), left);
      add_to(out, other);
    });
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

u64 remainders_bytes(u64 leaf_count, u64 width_limbs) {
  // The stored levels, and the division at the root, which peaks at about 32 times the root.
  return (ceil_log2(leaf_count) + 34) * leaf_count * width_limbs * kLimbBytes;
}

}  // namespace pqrsa
