#include "arith/tree.h"

#include <algorithm>

#include "arith/divide.h"
#include "base/threads.h"

namespace pqrsa {
namespace {

// A node's fraction has this many limbs more than the node. It is off by at most 4 units at the root and by
// 2 more at each level, so a leaf times its fraction is within 2^-120 of the remainder: the first guard limb
// of that product is all zeros or all ones, which checks the whole descent.
constexpr u64 kGuardLimbs = 2;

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

Natural remainders(ConstLimbs x, ConstLimbs leaves, u64 width_limbs) {
  const u64 count = leaves.size() / width_limbs;
  std::vector<Natural> products;
  const auto level = [&](u64 k) { return k == 0 ? leaves : ConstLimbs(products[k - 1]); };
  const u64 height = ceil_log2(count);
  for (u64 k = 0; k < height; ++k) {
    products.emplace_back(leaves.size());
    multiply_pairs(products.back(), level(k), width_limbs << k);
  }

  Natural fractions(count * (width_limbs + kGuardLimbs));
  const Limbs at_root = fractions.slice(0, leaves.size() + kGuardLimbs);
  Divisor(level(height), at_root.size()).fraction_vartime(at_root, x);
  Natural below(fractions.size());
  for (u64 k = height; k-- > 0;) {
    products.pop_back();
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

u64 remainders_bytes(u64 leaf_count, u64 width_limbs) {
  // The stored levels, and the division at the root, which peaks at about 24 times the root.
  return (ceil_log2(leaf_count) + 26) * leaf_count * width_limbs * kLimbBytes;
}

}  // namespace pqrsa
