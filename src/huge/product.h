// The product of two stored integers: one task where it fits a worker, otherwise tiles, and in pieces if
// those outgrow the scratch budget. All publish the same integer.
#pragma once

#include "huge/graph.h"

namespace pqrsa {

struct ProductSpec {
  Task task;      // Its name, stage, level and work.
  u64 limbs = 0;  // Enough to hold the product.
  bool for_big_node = false;
  std::optional<Node> part;  // A part file of that many limbs, to receive it instead of shards.
};

Recipe product_recipe(const Graph& graph, const ProductSpec& spec, const Stored& a, const Stored& b);

// What the product leaves to be deleted, beside its operands.
Nodes product_scratch(const std::string& name);

void add_product_operations(Operations& operations, const Workshop& workshop);

// The scratch space of a recipe. A way that fills the node's folder of tiles or of steps begins with that
// word.
Recipe::Scratch reservation(std::string way, u64 bytes);

}  // namespace pqrsa
