// What a worker does in each pass of tile_plan.h.
#pragma once

#include "huge/runs.h"
#include "huge/tile_plan.h"

namespace pqrsa {

// The arguments of every task of one tiled product, beside its "pass" and "index".
struct TiledProduct {
  std::string name;
  std::string long_operand, short_operand;
  std::string part;  // As in RunTarget.
  TilePlan plan;

  TileNames names() const { return {name, plan.digest()}; }
  RunTarget target() const { return {name, plan.layout(), part}; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TiledProduct, name, long_operand, short_operand, part, plan)

// "tile" does one task of a pass, and "join_tiles" checks the product and publishes its head.
void add_tile_operations(Operations& operations, const Workshop& workshop);

}  // namespace pqrsa
