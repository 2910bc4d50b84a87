// How steps on stored integers are cut and placed, given the workers that a job has. It is pure: what other
// jobs have decided is on the board.
#pragma once

#include "engine/task.h"
#include "huge/tile_plan.h"
#include "run/settings.h"

namespace pqrsa {

// The memory of the largest product that a rank can read, multiply and write in that time: an estimate.
u64 time_slice_bytes(double seconds, double product_bytes_per_second);

struct BigNodePolicy {
  bool designated = false;
  u64 memory_bytes = 0;  // For tasks; zero if unknown.
  u64 levels = 0;        // This many top levels go there in any case.
  double wait_seconds = 0;
};
BigNodePolicy big_node_policy(const Settings& settings);

// The most that one of these workers on the large-memory node can take. Zero if none is there.
u64 big_node_bytes(const Fleet& fleet);

struct ScratchPolicy {
  // For the products under way, with their results and without their operands.
  u64 product_bytes = UINT64_MAX;
  u64 segment_limbs = kGiB / kLimbBytes;

  bool bounded() const { return product_bytes != UINT64_MAX; }
};

struct ProductSizes {
  u64 long_limbs = 0, short_limbs = 0, product_limbs = 0;

  u64 whole_bytes() const;  // The memory for it as one task.
};

class NoRoomForTiles : public Error {
 public:
  explicit NoRoomForTiles(const ProductSizes& sizes);
};

class Planner {
 public:
  Planner(const Fleet& fleet, const BigNodePolicy& policy, const ScratchPolicy& scratch = {});

  const BigNodePolicy& policy() const { return policy_; }
  const ScratchPolicy& scratch() const { return scratch_; }
  // For steps within one that has the scratch budget to itself.
  Planner unbounded() const;
  // For a forecast of that way: no product is made in one piece.
  Planner tiles_only() const;

  u64 workers() const { return workers_; }
  u64 most_memory_bytes() const { return most_memory_bytes_; }
  bool has_big_node() const { return has_big_node_; }
  bool big_node_alone() const { return big_node_alone_; }

  // Within both the memory and the time slice of one.
  bool fits_ordinary_worker(u64 memory_bytes) const { return memory_bytes <= ordinary_bytes_; }

  // Whether a task that holds a whole product should go to the large-memory node. `reserved` asks for it even
  // if another would do. A product that has `begun` in another way does not wait for it.
  bool wants_big_node(u64 memory_bytes, bool reserved, bool begun) const;

  // The memory for one of the tasks that share work of `whole_bytes`: every worker can take it, and each gets
  // some.
  u64 share_bytes(u64 whole_bytes) const;

  // Tiles of that size, or else the smallest that will do. Throws NoRoomForTiles.
  TilePlan tiles(const ProductSizes& sizes) const;
  // Whether some worker can take the plan's tasks, and the scratch budget has room for its tiles.
  bool can_follow(const TilePlan& plan, const ProductSizes& sizes) const;

 private:
  BigNodePolicy policy_;
  ScratchPolicy scratch_;
  u64 workers_;
  bool has_big_node_ = false, big_node_alone_ = false;
  u64 ordinary_bytes_ = 0;
  u64 shared_tile_bytes_ = UINT64_MAX;
  u64 most_memory_bytes_ = 0;
};

}  // namespace pqrsa
