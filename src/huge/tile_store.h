// Where tiles lie between two passes: in shards, or as sealed parcels with the ranks of an exchange.
#pragma once

#include "huge/tile_plan.h"

namespace pqrsa {

// An exchange cannot go on, for what has happened to a tile.
class TileLost : public BadShard {
 public:
  TileLost(const std::string& tile, const std::string& problem) : BadShard(missing(tile, problem)) {}
};

// Takes the tile that a task leaves, by whole slices.
class TileSink {
 public:
  static std::unique_ptr<TileSink> open(const Store& store, const TilePlan& plan, u64 slices,
                                        const Task& task, TaskContext& context);
  virtual ~TileSink() = default;

  virtual void append(ConstLimbs slices) = 0;
  virtual void publish() = 0;
};

// Some slices of one of a task's input tiles.
struct SliceRange {
  u64 input = 0, first = 0, count = 0;
};

// Reads ranges in the order in which they are listed, and fetches ahead.
class TileSource {
 public:
  static std::unique_ptr<TileSource> open(const Store& store, const TilePlan& plan,
                                          std::vector<std::string> inputs, std::vector<SliceRange> ranges,
                                          const Task& task, TaskContext& context);
  virtual ~TileSource() = default;

  // The next slices, all of one range.
  virtual void read(Limbs slices) = 0;
};

}  // namespace pqrsa
