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

// A product whose tiles would not fit the scratch budget. Each operand is cut into k pieces, which are
// multiplied in turn and added up from the lowest digit on. The tiles take 1/k of the space, and k times the
// work.

// The least that ScratchPolicy::product_bytes may be, for a product of this length.
u64 least_product_scratch_bytes(u64 product_limbs);

bool is_tile_or_piece(const std::string& name);

// The longest piece that fits the budget.
u64 split_piece_limbs(const ProductSizes& sizes, u64 budget_bytes);

Recipe split_recipe(const Graph& outer, const ProductSpec& spec);

}  // namespace pqrsa
