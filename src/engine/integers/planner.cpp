#include "engine/integers/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"

namespace pqrsa {
namespace {

constexpr u64 kLeastSliceBytes = 48 * kKiB;

// For the same memory, a tile task moves about four times the bytes that a whole product does.
constexpr u64 kTileSliceShare = 4;

// Tiles are not made smaller than this just to give every worker some, since a task's threads all wait while
// it begins and ends.
constexpr u64 kLeastSharedTileBytes = 64 * kMiB, kLeastTileBytesPerThread = 16 * kMiB;

}  // namespace

u64 time_slice_bytes(double seconds, double product_bytes_per_second) {
  constexpr double kMemoryPerProductByte = 6.4;
  const double product_bytes = seconds / (1 / product_bytes_per_second + 2 / kAssumedIoBytesPerSecond);
  return static_cast<u64>(std::clamp(kMemoryPerProductByte * product_bytes, real(kLeastSliceBytes), 0x1p62));
}

BigNodePolicy big_node_policy(const Settings& settings) {
  return {.designated = settings.as_big_node || !settings.big_node.empty() ||
                        settings.big_memory_bytes != 0 || settings.big_levels != 0,
          .memory_bytes = RankMemory{settings.big_memory_bytes}.task_bytes(),
          .levels = settings.big_levels,
          .wait_seconds = settings.big_wait_seconds};
}

u64 most_task_bytes(const Fleet& fleet, bool big) {
  u64 bytes = 0;
  for (const WorkerInfo& worker : fleet) {
    if (worker.big == big) bytes = std::max(bytes, std::min(worker.memory_bytes, worker.slice_bytes));
  }
  return bytes;
}

NoRoomForTiles::NoRoomForTiles(const ProductSizes& product, bool before_any_work)
    : Error(before_any_work ? Status::kUsage : Status::kStorage,
            fmt::format("a product of {} cannot be cut into tiles that fit a rank's memory",
                        format_size(product.product_limbs * kLimbBytes)),
            fmt::format("run the command again with --memory {}MiB or more{}",
                        least_memory_for_tiles(product.long_limbs, product.short_limbs) / kMiB,
                        before_any_work ? "" : "; finished work is kept")),
      sizes(product) {}

void require_memory_for(const ProductSizes& sizes, const Settings& settings) {
  const u64 bytes = settings.memory().task_bytes();
  if (!settings.for_other_nodes && !big_node_policy(settings).designated && sizes.whole_bytes() > bytes &&
      !TilePlan::choose(sizes, bytes))
    throw NoRoomForTiles(sizes, true);
}

Planner::Planner(const Fleet& fleet, const BigNodePolicy& policy, const ScratchPolicy& scratch)
    : policy_(policy), scratch_(scratch), workers_(fleet.size()) {
  for (const WorkerInfo& worker : fleet) {
    shared_tile_bytes_ =
        std::min({shared_tile_bytes_, worker.memory_bytes, worker.slice_bytes / kTileSliceShare});
    least_tile_bytes_ =
        std::max({least_tile_bytes_, kLeastSharedTileBytes, worker.threads * kLeastTileBytesPerThread});
    least_memory_bytes_ = std::min(least_memory_bytes_, worker.memory_bytes);
    most_memory_bytes_ = std::max(most_memory_bytes_, worker.memory_bytes);
  }
  pool_ = std::make_shared<const Fleet>(fleet);
  big_node_alone_ = std::ranges::all_of(fleet, &WorkerInfo::big_only);
  const u64 big_bytes = most_task_bytes(fleet, true);
  has_big_node_ = big_bytes != 0;
  if (has_big_node_) policy_.memory_bytes = big_bytes;
  ordinary_bytes_ = most_task_bytes(fleet, false);
  if (ordinary_bytes_ == 0)
    ordinary_bytes_ = ordinary_place() == Placement::kOrdinary ? policy.ordinary_bytes : big_bytes;
  // The ranks cannot hand over what the budget has no room for.
  if (scratch.in_ranks && !has_big_node_) policy_.designated = false;
}

Planner Planner::unbounded() const {
  Planner planner = *this;
  planner.scratch_.product_bytes = UINT64_MAX;
  return planner;
}

Planner Planner::tiles_only() const {
  Planner planner = *this;
  planner.policy_.designated = false;
  planner.ordinary_bytes_ = 0;
  return planner;
}

bool Planner::wants_big_node(u64 memory_bytes, bool reserved, bool begun) const {
  const bool fits = policy_.designated && (policy_.memory_bytes == 0 || memory_bytes <= policy_.memory_bytes);
  return fits && (reserved || !fits_ordinary_worker(memory_bytes)) && (has_big_node_ || !begun);
}

u64 Planner::share_bytes(u64 whole_bytes) const {
  return std::min(shared_tile_bytes_, std::max(least_tile_bytes_, whole_bytes / (2 * workers_)));
}

TilePlan Planner::tiles(const ProductSizes& sizes) const {
  for (u64 bytes = share_bytes(sizes.whole_bytes());; bytes = std::min(2 * bytes, most_memory_bytes_)) {
    if (const auto plan = TilePlan::choose(sizes, bytes)) return *plan;
    if (bytes >= most_memory_bytes_) throw NoRoomForTiles(sizes);
  }
}

bool Planner::can_follow(const TilePlan& plan, const ProductSizes& sizes) const {
  return plan.sizes == sizes && plan.memory_bytes() <= most_memory_bytes_ &&
         plan.peak_bytes() <= scratch_.product_bytes;
}

}  // namespace pqrsa
