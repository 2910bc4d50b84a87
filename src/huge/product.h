// The product of two stored integers.
#pragma once

#include "huge/planner.h"
#include "huge/stored.h"

namespace pqrsa {

struct ProductSpec {
  Task task;      // Its name, stage, level and work.
  u64 limbs = 0;  // Enough to hold the product.
  bool for_big_node = false;
};

Recipe product_recipe(const Planner& planner, const ProductSpec& spec, const Stored& a, const Stored& b);

void add_product_operations(Operations& operations, const Workshop& workshop);

}  // namespace pqrsa
