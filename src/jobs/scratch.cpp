#include "jobs/scratch.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/units.h"
#include "huge/split.h"
#include "primes/stream.h"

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

}  // namespace

ScratchNeed ScratchNeed::of_keygen(const KeyParams& params) {
  return {params.key_bytes() + 2 * params.primes * sizeof(Hint), params.product_limbs(params.primes)};
}

ScratchNeed ScratchNeed::of_key_use(const KeyParams& params, bool has_secret, u64 further_integers) {
  const u64 limbs = params.product_limbs(params.primes);
  return {((has_secret ? kPrivateHalves : kPublicHalves) + 2 * further_integers) * params.key_bytes() / 2,
          2 * limbs, limbs, has_secret ? params.key_bytes() : 0};
}

u64 ScratchNeed::least_bytes(bool exchanged) const {
  return held_bytes + (exchanged ? result_limbs * kLimbBytes : least_product_scratch_bytes(product_limbs));
}

// The shares follow from the budget alone, since all the jobs on a run must agree on them.
ScratchPolicy ScratchNeed::share_out(const Settings& settings, u64 segment_limbs) const {
  const u64 budget = settings.scratch_bytes, least = least_bytes(settings.may_exchange());
  ScratchPolicy policy{
      .segment_limbs = segment_limbs,
      .has_budget = budget != 0,
      .exchange = settings.exchange == "files" ? Exchanging::kNever
                  : settings.exchange == "mpi" ? Exchanging::kAlways
                                               : Exchanging::kWhereBetter,
      .largest_limbs = product_limbs,
      .ends_at = settings.max_seconds > 0 ? steady_seconds() + settings.max_seconds : INFINITY};
  if (budget == 0) return policy;
  if (budget < least) {
    const auto amount = [](u64 bytes) { return format_size(bytes + bytes / 100); };
    const bool ranks_would_help = least != least_bytes(true) && settings.exchange != "files";
    throw Error(
        Status::kUsage, fmt::format("this job cannot be done in {} of scratch space", format_size(budget)),
        fmt::format("give --scratch {} or more{}", amount(least),
                    ranks_would_help
                        ? fmt::format("; ranks that exchange tiles need only {}", amount(least_bytes(true)))
                        : ""));
  }
  const u64 free = budget - held_bytes;
  if (budget < least_bytes()) {
    policy.files_least_bytes = least_bytes();
    policy.product_bytes = key_bytes != 0 ? result_limbs * kLimbBytes : free;
  } else {
    policy.product_bytes = std::min(
        free, std::max(free - std::min(free, kMostTreeLevels * key_bytes), kFourPiecesShare * key_bytes));
  }
  policy.tree_bytes = free - policy.product_bytes;
  return policy;
}

}  // namespace pqrsa
