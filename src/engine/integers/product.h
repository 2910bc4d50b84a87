// A product of stored integers: one task where it fits a worker, otherwise tiles, and in pieces if those
// outgrow the scratch budget. All publish the same integer, but for an estimate's last unit.
#pragma once

#include "engine/integers/graph.h"

namespace pqrsa {

struct ProductSpec {
  Task task;  // Its name, stage, level and work.
  Product product;
  bool for_big_node = false;
  std::optional<Node> part;  // A part file of the product's limbs, to receive it instead of shards.
};

Recipe product_recipe(const Graph& graph, const ProductSpec& spec);

// What the product leaves to be deleted, beside its operands.
Nodes product_scratch(const std::string& name);

void add_product_operations(Operations& operations, const TaskEnvironment& env);

}  // namespace pqrsa
