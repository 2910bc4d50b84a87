// How steps on stored integers are cut and placed, given the workers that a job has. It is pure: what earlier
// jobs have decided is on the plan store.
#pragma once

#include <cmath>

#include "engine/integers/tile_plan.h"
#include "engine/scheduling/task.h"
#include "storage/run/settings.h"

namespace pqrsa {

constexpr double kAssumedIoBytesPerSecond = 5e8;  // Of one rank.

// The memory of the largest product that a rank can read, multiply and write in that time: an estimate.
u64 time_slice_bytes(double seconds, double product_bytes_per_second);

struct BigNodePolicy {
  bool designated = false;
  u64 memory_bytes = 0;  // For tasks; zero if unknown.
  u64 levels = 0;        // This many top levels go there in any case.
  double wait_seconds = 0;
  u64 ordinary_bytes = 0;  // For a job of that node alone: the most that another takes, if that is known.
};
BigNodePolicy big_node_policy(const Settings& settings);

// The most that one of these workers can take, on the large-memory node or off it. Zero if none is there.
u64 most_task_bytes(const Fleet& fleet, bool big);

enum class ExchangePolicy { kNever, kWhereBetter, kAlways };

// Where products keep their tiles, and how much room there is for integers.
struct ScratchPolicy {
  // For the products under way, with their results and without their operands.
  u64 product_bytes = UINT64_MAX;
  u64 segment_limbs = kGiB / kLimbBytes;
  u64 tree_bytes = UINT64_MAX;    // For levels of a product tree that would otherwise be computed again.
  u64 budget_bytes = UINT64_MAX;  // For files.

  ExchangePolicy exchange = ExchangePolicy::kNever;
  u64 largest_limbs = 0;  // Of the job's products.
  u64 files_least_bytes =
      0;                  // If not zero, the budget is below this, the least that lets them go through files.
  bool in_ranks = false;  // The room is that of the ranks, and the budget is only for checkpoints.
  u64 spare_lengths = 0;  // Of N, that a checkpoint may take beyond what it must.
  u64 unsaved_products = 0;  // If not zero, so many of the largest may lie between two checkpoints.
  double limit_seconds = INFINITY, ends_at = INFINITY;  // The second is by the steady clock.

  bool has_budget() const { return budget_bytes != UINT64_MAX; }
  bool bounded() const { return product_bytes != UINT64_MAX; }
};

// What is known of a product that is about to be cut into tiles.
struct ExchangeHistory {
  bool in_files = false;  // Some job has begun it that way.
  u64 attempts = 0;       // The jobs that have begun an exchange of it.
  bool trouble = false;   // In one of those a tile was lost.
  double seconds_left = INFINITY;
};

// Which way a product's tiles go.
struct TileRoute {
  std::optional<TilePlan> exchange;  // Without one, through files.
  std::string why;                   // Empty where there was nothing to decide.
  double pool_share = 0;             // As a Recipe has it.
  bool may_spill = false;            // As an ExchangeRole has it.

  std::string text() const;
};

class NoRoomForTiles : public Error {
 public:
  explicit NoRoomForTiles(const ProductSizes& product, bool before_any_work = false);

  ProductSizes sizes;
};

// Throws that, unless the product is for other nodes, or this rank can make it whole or as tiles.
void require_memory_for(const ProductSizes& sizes, const Settings& settings);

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
  u64 least_memory_bytes() const { return least_memory_bytes_; }
  u64 most_memory_bytes() const { return most_memory_bytes_; }
  bool has_big_node() const { return has_big_node_; }
  bool big_node_alone() const { return big_node_alone_; }
  // For arithmetic that is not reserved for the large-memory node, which leaves it to others if there are
  // any.
  Placement ordinary_place() const {
    return big_node_alone_ && policy_.ordinary_bytes != 0 ? Placement::kOrdinary : Placement::kAnywhere;
  }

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

  // Whether a product that fits one worker, and of which `abreast` can run at once, would leave many idle.
  bool is_worth_sharing(const ProductSizes& sizes, u64 abreast) const;
  // Throws if only an exchange would do, and none fits.
  TileRoute way(const ProductSizes& sizes, const ExchangeHistory& history, bool fits_one) const;
  bool can_exchange(const ProductSizes& sizes) const { return fit_exchange(sizes).has_value(); }
  // Throws that for the job's largest product, before any work. So it does if the job is too short to
  // reach a checkpoint.
  void require_a_way() const;

 private:
  std::optional<TilePlan> fit_exchange(const ProductSizes& sizes) const;
  Error no_room_for_exchange(const ProductSizes& sizes) const;

  BigNodePolicy policy_;
  ScratchPolicy scratch_;
  u64 workers_;
  std::shared_ptr<const Fleet> pool_;
  bool has_big_node_ = false, big_node_alone_ = false;
  u64 ordinary_bytes_ = 0;
  u64 shared_tile_bytes_ = UINT64_MAX, least_tile_bytes_ = 0;
  u64 least_memory_bytes_ = UINT64_MAX, most_memory_bytes_ = 0;
};

}  // namespace pqrsa
