// What a worker does in each pass of tile_plan.h.
#pragma once

#include "engine/integers/limb_spans.h"
#include "engine/integers/tile_plan.h"

namespace pqrsa {

struct TiledProduct {
  std::string name;
  Formula formula;
  std::string part;  // As in SpanTarget.
  TilePlan plan;

  TileNames names() const { return {name, plan.digest()}; }
  SpanTarget target() const { return {name, plan.layout(), part}; }

  // As the columns pass takes them. In a rest the second is negated, modulo what the transform wraps around
  // at.
  std::vector<LimbSlice> operands() const;
  // The folder of an operand's tiles, if they are kept for other products. Its name says all about them.
  std::string kept_folder(const LimbSlice& operand) const;
  // Names the tiles of the columns pass.
  std::function<std::string(u64)> column_names() const;
};
PQRSA_RECORD(TiledProduct, name, formula, part, plan)

// One task of a pass.
struct Tile {
  static constexpr const char* kOperation = "tile";
  TiledProduct product;
  Pass pass = Pass::kColumns;
  u64 index = 0;

  Cost cost() const;
  std::vector<std::string> operands() const;
  // Its part, if the plan is an exchange. The tiles of the columns are numbered first, and then those of the
  // rows.
  ExchangeRole exchange() const;
  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(Tile, product, pass, index)

// Checks the product, and publishes its head.
struct JoinTiles {
  static constexpr const char* kOperation = "join_tiles";
  TiledProduct product;
  std::string way;  // For the timings.

  Cost cost() const { return {.read_files = product.plan.tasks(Pass::kRuns)}; }
  std::vector<std::string> operands() const;
  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(JoinTiles, product, way)

}  // namespace pqrsa
