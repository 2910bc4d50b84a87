// Where tiles lie between two passes: in shards, or as sealed parcels with the ranks of an exchange.
//
// All threads move a tile together. Each takes a block or a parcel through every step while it is in the
// cache, and calls the task on whole groups of one slice, with their place among the limbs of that call.
#pragma once

#include "engine/integers/tile_plan.h"

namespace pqrsa {

// Takes the tile that a task leaves.
class TileSink {
 public:
  using Pack = std::function<void(Limbs out, u64 at)>;

  static std::unique_ptr<TileSink> open(const Store& store, const TilePlan& plan, u64 slices,
                                        const Task& task, TaskContext& context);
  virtual ~TileSink() = default;

  virtual void append(u64 slices, const Pack& pack) = 0;
  virtual void publish() = 0;
};

// Some slices of one of a task's input tiles.
struct SliceRange {
  u64 input = 0, first = 0, count = 0;
};

// Reads ranges in the order in which they are listed, and fetches ahead.
class TileSource {
 public:
  // It may read kNttSlackBytes past the end. If `read` throws, it may have been given anything.
  using Unpack = std::function<void(ConstLimbs in, u64 at)>;

  static std::unique_ptr<TileSource> open(const Store& store, const TilePlan& plan,
                                          std::vector<std::string> inputs, std::vector<SliceRange> ranges,
                                          const Task& task, TaskContext& context);
  virtual ~TileSource() = default;

  virtual void read(u64 slices, const Unpack& unpack) = 0;
};

}  // namespace pqrsa
