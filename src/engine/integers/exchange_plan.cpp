// Planner::way: whether a product's tiles go over MPI or through files, and why.
#include <fmt/format.h>

#include "base/units.h"
#include "engine/integers/planner.h"

namespace pqrsa {
namespace {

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
