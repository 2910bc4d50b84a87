// Product and remainder trees in memory.
//
// A level is one array. Its nodes lie side by side, each as wide as the leaves below it together, so every
// level has the same size, and the last node of a level may be narrower than the rest.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "math/arith/multiply.h"

namespace pqrsa {

// Multiplies neighbouring nodes of `width_limbs` each. A node without a neighbour is copied.
void multiply_pairs(Limbs out, ConstLimbs level, u64 width_limbs);

// The product of all leaves, holding two levels at a time. Calls after_level(k) when level k is complete.
Natural product_of(Natural leaves, u64 width_limbs, const std::function<void(u64)>& after_level = {});

// The memory that product_of needs, with its leaves.
u64 product_of_bytes(u64 total_limbs);

// A node's fraction has this many limbs more than the node. It is off by at most 4 units at the root and by
// 2 more at each level, so a leaf times its fraction is within 2^-120 of the remainder: the first guard limb
// of that product is all zeros or all ones, which checks the whole descent.
constexpr u64 kFractionGuardLimbs = 2;

// The product of all leaves, and the sum that Tree::combine gives, holding two levels of each at a time.
struct ProductAndSum {
  Natural product, sum;
};
ProductAndSum product_and_sum(Natural leaves, ConstLimbs values, u64 width_limbs);

// How the nodes of a level are multiplied in pairs. It depends on the memory that is spare at the time.
struct LevelPlan {
  Transform usual, last;
  Buffer<double> kept;  // Empty, or room for the transform of every node.

  LevelPlan(u64 level_limbs, u64 width_limbs);
  u64 node_values() const { return std::max(usual.kept_values(), last.kept_values()); }
};

// Every level of a product tree. It keeps the span of the leaves, none of which may be zero.
class Tree {
 public:
  // As far as `spare_bytes` go, it also keeps its nodes' transforms, which spares four of every ten later.
  Tree(ConstLimbs leaves, u64 width_limbs, u64 spare_bytes = 0);

  ConstLimbs root() const { return level(products_.size()); }

  // x modulo each leaf, laid out as the leaves are, from the first root().size() + kFractionGuardLimbs limbs
  // after the point of x / root(). Throws WrongResult if that or the arithmetic on the way down was wrong.
  Natural remainders(ConstLimbs fraction) const;

  // The sum of each value times the product of all the other leaves, in root().size() + 1 limbs. Values are
  // laid out as the leaves are, and each is below its leaf.
  Natural combine(ConstLimbs values) const;

 private:
  ConstLimbs level(u64 k) const { return k == 0 ? leaves_ : ConstLimbs(products_[k - 1]); }

  template <class Body>
  void for_each_pair_of(u64 k, bool transformed, const Body& body) const;

  ConstLimbs leaves_;
  u64 width_limbs_;
  std::vector<Natural> products_;
  mutable std::map<u64, LevelPlan> kept_;  // By level.
};

// The memory that a Tree and its two methods need, with their arguments, or that product_and_sum does.
u64 tree_bytes(u64 leaf_count, u64 width_limbs);

// x modulo each leaf, laid out as the leaves are, by a scaled remainder tree.
Natural remainders(ConstLimbs x, ConstLimbs leaves, u64 width_limbs);

// The memory that remainders needs beside its arguments.
u64 remainders_bytes(u64 leaf_count, u64 width_limbs);

}  // namespace pqrsa
