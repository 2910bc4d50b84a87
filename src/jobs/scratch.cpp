#include "jobs/scratch.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/units.h"
#include "engine/integers/product.h"
#include "math/primes/stream.h"
#include "storage/files/local_disk.h"

namespace pqrsa {
namespace {

// In halves of N's length. A reduction holds the reciprocal, the product and the quotient, with some room for
// what their files add. The private-key operation also holds N and its blinding. On the way down its trees,
// it holds those two and the reciprocal, a fraction or a sum for every prime, and five halves of products.
constexpr u64 kPublicHalves = 9, kPrivateHalves = 13;
constexpr u64 kMostTreeLevels = 12;
// With less than this many lengths of N, the largest products are cut into more than four pieces, which costs
// more than computing the tree again does.
constexpr u64 kFourPiecesShare = 10;
// A checkpoint holds the remainder so far and the one before. For a root it holds the blinding too.
constexpr u64 kPublicCheckpointLengths = 2, kPrivateCheckpointLengths = 3;
// N, the leaves' products and the reciprocal. From the second on, little of the tree is made again.
constexpr u64 kMostSpareLengths = 3, kTreeSpareLengths = 2;
// What a checkpoint replaces stays beside it until it is whole. That room comes before the spare lengths.
constexpr u64 kReplacedLengths = 2;
constexpr u64 kModularProducts = 3, kTreeProducts = 4;  // In the largest products.

// Integers never fill ranks evenly, and products differ a little from the largest.
constexpr double kUsableShare = 0.9;
constexpr double kSlackShare = 1.0 / 6, kLeastMemoryShare = 0.25, kMostMemoryShare = 0.65;

u64 pool_bytes(const Fleet& fleet) {
  double bytes = 0;
  for (const WorkerInfo& worker : fleet) bytes += real(worker.store_bytes);
  return static_cast<u64>(std::min(kUsableShare * bytes, 0x1p62));
}

}  // namespace

ScratchNeed ScratchNeed::of_keygen(const KeyParams& params) {
  return {params.key_bytes() + 2 * params.primes * sizeof(Hint), params.product_limbs(params.primes)};
}

ScratchNeed ScratchNeed::of_key_use(const KeyParams& params, bool has_secret, u64 further_integers) {
  const u64 limbs = params.product_limbs(params.primes);
  return {((has_secret ? kPrivateHalves : kPublicHalves) + 2 * further_integers) * params.key_bytes() / 2,
          2 * limbs, limbs, has_secret ? params.key_bytes() : 0,
          ((has_secret ? kPrivateCheckpointLengths : kPublicCheckpointLengths) + further_integers) *
              params.key_bytes()};
}

u64 ScratchNeed::least_bytes(bool exchanged) const {
  return held_bytes + (exchanged ? result_limbs * kLimbBytes : least_product_scratch_bytes(product_limbs));
}

// As much as keeps every integer in the job, from the disks first, but never so much that the largest product
// would have to go through files, or to the large-memory node.
StoreShares ScratchNeed::shares(const Settings& settings, const Fleet& fleet, bool dying) const {
  const u64 budget = settings.scratch_bytes == 0 ? UINT64_MAX : settings.scratch_bytes;
  const bool files_fit = budget >= least_bytes(settings.may_exchange());
  // A disk that is the run's own gets what the integers leave of the budget, if tiles cannot go through
  // files.
  StoreShares best;
  if (budget != UINT64_MAX) {
    const bool must_exchange = settings.exchange == "mpi" || budget < least_bytes();
    best.most_scratch_bytes =
        must_exchange ? (budget - std::min(budget, least_bytes(true))) / fleet.size() : 0;
  }
  if (checkpoint_bytes == 0 || settings.exchange == "files" || (files_fit && dying)) return best;

  const ProductSizes largest{product_limbs / 2, product_limbs / 2, product_limbs};
  const bool exchanges = fleet.size() > 1 || settings.exchange == "mpi" || !files_fit;
  const auto leaves_a_way = [&](StoreShares shares) {
    for (double* share : {&shares.memory, &shares.disk})
      *share += *share == 0 ? 0 : (1 - *share) * (1 - kUsableShare);
    const Planner planner(shares.applied_to(fleet), {});
    return planner.fits_ordinary_worker(largest.whole_bytes()) ||
           (exchanges && planner.can_exchange(largest));
  };
  const u64 wanted = least_bytes(true) + kMostTreeLevels * key_bytes;
  const auto pool = [&](const StoreShares& shares) {
    return std::min(wanted, pool_bytes(shares.applied_to(fleet)));
  };
  const double memory_bytes = real(pool_bytes(StoreShares{.memory = 1}.applied_to(fleet)));
  const bool spares_memory = !files_fit || !big_node_policy(settings).designated;
  for (const double disk : {0.5, 0.75, 0.25, 0.0}) {
    StoreShares shares{0, disk, best.most_scratch_bytes};
    const u64 lacking = wanted - pool(shares);
    const double most = lacking != 0 && spares_memory ? std::clamp(kSlackShare + real(lacking) / memory_bytes,
                                                                   kLeastMemoryShare, kMostMemoryShare)
                                                      : 0;
    for (const double part : {1.0, 0.85, 0.7, 0.55, 0.4, 0.2, 0.0}) {
      shares.memory = part * most;
      if (pool(shares) > pool(best) && leaves_a_way(shares)) best = shares;
    }
  }
  return best;
}

ScratchPolicy ScratchNeed::share_out(const Settings& settings, u64 segment_limbs, const Fleet& fleet) const {
  const u64 budget = settings.scratch_bytes, least = least_bytes(settings.may_exchange()),
            pool = pool_bytes(fleet);
  ScratchPolicy policy{.segment_limbs = segment_limbs,
                       .exchange = settings.exchange == "files" ? ExchangePolicy::kNever
                                   : settings.exchange == "mpi" ? ExchangePolicy::kAlways
                                                                : ExchangePolicy::kWhereBetter,
                       .largest_limbs = product_limbs,
                       .spare_lengths = kMostSpareLengths,
                       .limit_seconds = settings.max_seconds > 0 ? settings.max_seconds : INFINITY};
  if (budget == 0) return policy;
  // The ranks' room is taken for a budget that files could do with only if it keeps more of the tree.
  policy.in_ranks =
      checkpoint_bytes != 0 && budget >= checkpoint_bytes && pool >= least_bytes(true) &&
      (budget < least || (pool > budget && budget < least_bytes() + kMostTreeLevels * key_bytes));
  if (budget < least && !policy.in_ranks) {
    const auto amount = [](u64 bytes) { return format_size(bytes + bytes / 100); };
    const bool holds = checkpoint_bytes != 0 && settings.exchange != "files";
    const u64 enough = holds && pool >= least_bytes(true) ? checkpoint_bytes : least;
    std::string hint = fmt::format("give --scratch {} or more", amount(enough));
    if (least_bytes(true) < enough && settings.exchange != "files")
      hint += fmt::format("; ranks that exchange tiles need only {}", amount(least_bytes(true)));
    if (holds && pool < least_bytes(true))
      hint += fmt::format("; with enough memory or local disks to hold the integers too, {} will do",
                          amount(checkpoint_bytes));
    throw Error(Status::kUsage,
                fmt::format("this job cannot be done in {} of scratch space", format_size(budget)), hint);
  }
  policy.budget_bytes = budget;
  for (const WorkerInfo& worker : fleet)
    policy.budget_bytes -= worker.disk_is_scratch ? worker.local_bytes : 0;
  const u64 free = (policy.in_ranks ? pool : policy.budget_bytes) - held_bytes;
  if (policy.in_ranks || policy.budget_bytes < least_bytes()) {
    policy.files_least_bytes = least_bytes();
    policy.product_bytes = key_bytes != 0 ? std::max(result_limbs * kLimbBytes,
                                                     free - std::min(free, kMostTreeLevels * key_bytes))
                                          : free;
  } else {
    policy.product_bytes = std::min(
        free, std::max(free - std::min(free, kMostTreeLevels * key_bytes), kFourPiecesShare * key_bytes));
  }
  policy.tree_bytes = free - policy.product_bytes;
  if (!policy.in_ranks) return policy;
  const u64 lengths = (policy.budget_bytes - checkpoint_bytes) / (product_limbs / 2 * kLimbBytes);
  policy.spare_lengths = std::min(kMostSpareLengths, lengths - std::min(lengths, kReplacedLengths));
  policy.unsaved_products =
      kModularProducts + (key_bytes != 0 && policy.spare_lengths < kTreeSpareLengths ? kTreeProducts : 0);
  return policy;
}

void ScratchNeed::require(const Settings& settings) const {
  if (settings.scratch_bytes == 0) return;
  if (settings.may_exchange() && checkpoint_bytes != 0 && settings.scratch_bytes >= checkpoint_bytes) return;
  const LocalDisk disk = LocalDisk::of(settings.for_other_nodes ? "" : settings.local_dir);
  const Fleet own{{.memory_bytes = settings.memory().task_bytes(),
                   .local_bytes = settings.local_bytes != 0 ? std::min(settings.local_bytes, disk.free_bytes)
                                                            : disk.free_bytes,
                   .disk_is_scratch = disk.is_that_of(".")}};
  share_out(settings, 1, shares(settings, own).applied_to(own));
}

std::function<ScratchPolicy(const Fleet&)> ScratchNeed::apply_to(Job& job, const Settings& settings,
                                                                 u64 segment_limbs) const {
  if (checkpoint_bytes == 0 || settings.scratch_bytes < checkpoint_bytes) require(settings);
  const auto policy_for = [*this, settings, segment_limbs, start = steady_seconds()](const Fleet& fleet) {
    ScratchPolicy policy = share_out(settings, segment_limbs, fleet);
    policy.ends_at = start + policy.limit_seconds;
    return policy;
  };
  job.shares = std::bind_front(&ScratchNeed::shares, *this, settings);
  job.limits = [policy_for](const Fleet& fleet) {
    const ScratchPolicy policy = policy_for(fleet);
    return StoreLimits{policy.product_bytes, policy.budget_bytes, !policy.in_ranks, is_tile_or_piece};
  };
  return policy_for;
}

}  // namespace pqrsa
