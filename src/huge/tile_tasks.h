// What a worker does in each pass of tile_plan.h.
#pragma once

#include "huge/runs.h"
#include "huge/tile_plan.h"

namespace pqrsa {

struct TiledProduct {
  std::string name;
  std::string long_operand, short_operand;
  std::string part;  // As in RunTarget.
  TilePlan plan;

  TileNames names() const { return {name, plan.digest()}; }
  RunTarget target() const { return {name, plan.layout(), part}; }
};
PQRSA_RECORD(TiledProduct, name, long_operand, short_operand, part, plan)

// One task of a pass.
struct Tile {
  static constexpr const char* kOperation = "tile";
  TiledProduct product;
  Pass pass = Pass::kColumns;
  u64 index = 0;

  Cost cost() const;
  void run(const Workshop& workshop, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(Tile, product, pass, index)

// Checks the product, and publishes its head.
struct JoinTiles {
  static constexpr const char* kOperation = "join_tiles";
  TiledProduct product;

  Cost cost() const { return {.read_files = product.plan.tasks(Pass::kRuns)}; }
  void run(const Workshop& workshop, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(JoinTiles, product)

}  // namespace pqrsa
