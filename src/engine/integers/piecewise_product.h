// A product whose tiles would not fit the scratch budget. Each operand is cut into k pieces, which are
// multiplied in turn and added up from the lowest digit on. The tiles take 1/k of the space, and k times the
// work.
#pragma once

#include "engine/integers/product.h"

namespace pqrsa {

// The least that ScratchPolicy::product_bytes may be, for a product of this length.
u64 least_product_scratch_bytes(u64 product_limbs);

bool is_tile_or_piece(const std::string& name);

// The longest piece that fits the budget.
u64 split_piece_limbs(const ProductSizes& sizes, u64 budget_bytes);

Recipe split_recipe(const Graph& outer, const ProductSpec& spec);

}  // namespace pqrsa
