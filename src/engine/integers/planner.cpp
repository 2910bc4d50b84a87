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

// Planner::way: whether a product's tiles go over MPI or through files, and why.

// After this many jobs have begun an exchange and not ended it, the tiles go through files, which outlast a
// job.
constexpr u64 kMostAttempts = 2;

// A task takes at most this share of a rank's memory, and tiles the rest.
constexpr u64 kTileTaskShare = 3;

// A product that fits one rank is shared only from this memory up, and where half the ranks would be idle.
constexpr u64 kLeastSharedProductBytes = kGiB, kLeastSharedTiles = 4;

constexpr std::array kPasses{Pass::kColumns, Pass::kRows, Pass::kRuns};

u64 with_its_tile(const TilePlan& plan, Pass pass) {
  return plan.memory_bytes(pass) + plan.held_bytes(plan.slices(pass, 0));
}

// The most by which a pass's tiles exceed what the ranks have left when each keeps room for one more task. If
// that is zero, some rank can always take the next.
u64 excess_bytes(const TilePlan& plan, const Fleet& pool, bool with_disks) {
  u64 excess = 0;
  for (const Pass pass : kPasses) {
    const u64 memory = plan.memory_bytes(pass), own = with_its_tile(plan, pass);
    u64 wanted = plan.pooled_bytes(pass);
    for (const WorkerInfo& worker : pool) {
      const u64 room = worker.tile_memory_bytes() + (with_disks ? worker.local_bytes : 0);
      if (memory <= worker.memory_bytes && own <= room) wanted -= std::min(wanted, room - own);
    }
    excess = std::max(excess, wanted);
  }
  return excess;
}

// Rough, and meant to err on the long side.
double exchange_seconds(const TilePlan& plan, const Fleet& pool) {
  constexpr double kSlowdown = 2;
  const ProductSizes& sizes = plan.sizes;
  const double operands = real(sizes.terms * (sizes.long_limbs + sizes.short_limbs) * kLimbBytes);
  const double moved =
      real(plan.rounds) * operands + real(sizes.product_limbs * kLimbBytes + plan.pooled_bytes(Pass::kRuns));
  double speed = 0;
  for (const WorkerInfo& worker : pool) speed += worker.bytes_per_second;
  return (speed == 0 ? 0 : kSlowdown * operands / speed) +
         moved / (kAssumedIoBytesPerSecond * real(pool.size()));
}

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

std::string TileRoute::text() const {
  return why.empty() ? "" : fmt::format("{}, since {}", exchange ? "over MPI" : "through files", why);
}

// A second round in memory is taken before the local disks, and a fourth after them. Tasks are made smaller
// where that leaves room, and larger where the smallest rank has too little for any. Smaller tasks send
// smaller parcels, so those that would spend their time on messages come last.
std::optional<TilePlan> Planner::fit_exchange(const ProductSizes& sizes) const {
  constexpr u64 kCheapParcelBytes = 64 * kKiB;
  if (pool_->empty()) return std::nullopt;
  const u64 usual = std::min(share_bytes(sizes.whole_bytes()), least_memory_bytes_ / kTileTaskShare);
  const u64 primes = sizes.transform().primes, two = primes % 2 == 0 ? 2 : 1;
  std::optional<TilePlan> fallback;
  for (const auto& [rounds, with_disks] : std::initializer_list<std::pair<u64, bool>>{
           {1, false}, {two, false}, {1, true}, {two, true}, {primes, true}}) {
    for (const u64 bytes : {usual, usual / 2, usual / 4, 2 * usual, most_memory_bytes_ / kTileTaskShare}) {
      const std::optional<TilePlan> plan = TilePlan::choose_exchange(sizes, bytes, rounds);
      if (!plan || excess_bytes(*plan, *pool_, with_disks) != 0) continue;
      if (bytes >= usual || plan->parcel_bytes() >= kCheapParcelBytes) return plan;
      if (!fallback || plan->parcel_bytes() > fallback->parcel_bytes()) fallback = plan;
    }
  }
  return fallback;
}

bool Planner::is_worth_sharing(const ProductSizes& sizes, u64 abreast) const {
  return scratch_.exchange != ExchangePolicy::kNever && 2 * abreast <= pool_->size() &&
         sizes.whole_bytes() >= std::max(kLeastSharedProductBytes, kLeastSharedTiles * least_tile_bytes_);
}

TileRoute Planner::way(const ProductSizes& sizes, const ExchangeHistory& history, bool fits_one) const {
  if (scratch_.exchange == ExchangePolicy::kNever) return {};
  const std::optional<TilePlan> chunks = TilePlan::choose(sizes, share_bytes(sizes.whole_bytes()));
  if (chunks && chunks->chunk_limbs != 0) return {};
  const bool asked = scratch_.exchange == ExchangePolicy::kAlways;
  const bool forced = !fits_one && (asked || scratch_.in_ranks ||
                                    (scratch_.files_least_bytes != 0 && !can_follow(tiles(sizes), sizes)));
  if (!forced) {
    if (workers_ < 2) return {};
    if (history.in_files) return {.why = "a job has begun them that way"};
    if (history.trouble) return {.why = "an exchange of them has failed"};
    if (history.attempts >= kMostAttempts)
      return {.why = fmt::format("{} jobs have ended in the middle of their exchange", history.attempts)};
  }
  const std::optional<TilePlan> plan = fit_exchange(sizes);
  if (!plan && forced) throw no_room_for_exchange(sizes);
  if (!plan) return {.why = "they do not fit the ranks' memory and local disks"};
  if (!forced && exchange_seconds(*plan, *pool_) > history.seconds_left)
    return {.why = "this job would end before their exchange"};

  double memory = 0, needed = 0;
  for (const WorkerInfo& worker : *pool_) memory += real(worker.memory_bytes);
  for (const Pass pass : kPasses)
    needed = std::max(needed, real(plan->pooled_bytes(pass) + pool_->size() * with_its_tile(*plan, pass)));
  const bool spills = excess_bytes(*plan, *pool_, false) != 0;
  return {plan,
          forced ? (asked ? "--exchange says so" : "--scratch has no room for them")
                 : (spills ? "they fit the ranks' memory and local disks" : "they fit the ranks' memory"),
          std::min(1.0, needed / memory), spills};
}

Error Planner::no_room_for_exchange(const ProductSizes& sizes) const {
  const u64 least = scratch_.files_least_bytes;
  return {
      Status::kUsage,
      fmt::format("the tiles of a product of {} do not fit the ranks' memory and local disks{}",
                  format_size(sizes.product_limbs * kLimbBytes), least != 0 ? ", nor the scratch space" : ""),
      "give the job more ranks, --memory or --local, or else " +
          (least != 0 ? fmt::format("--scratch {} or more", format_size(least + least / 100))
                      : "--exchange auto")};
}

void Planner::require_a_way() const {
  const u64 half = ceil_div(scratch_.largest_limbs, 2);
  const ProductSizes sizes{half, half, 2 * half};
  const bool has_no_choice = scratch_.exchange == ExchangePolicy::kAlways || scratch_.files_least_bytes != 0;
  const u64 bytes = sizes.whole_bytes();
  if (has_no_choice && !big_node_alone_ && !fits_ordinary_worker(bytes) &&
      !wants_big_node(bytes, false, false))
    way(sizes, {}, false);
  double speed = 0;
  for (const WorkerInfo& worker : *pool_) speed += worker.bytes_per_second;
  const double seconds = real(scratch_.unsaved_products * scratch_.largest_limbs * kLimbBytes) / speed;
  if (speed == 0 || seconds <= scratch_.limit_seconds) return;
  throw Error(Status::kUsage,
              fmt::format("within this --scratch, a job needs more than {} to reach a checkpoint",
                          format_duration(seconds)),
              fmt::format("give it a longer --max-time, more ranks, or --scratch {} or more",
                          format_size(scratch_.files_least_bytes * 101 / 100)));
}

}  // namespace pqrsa
