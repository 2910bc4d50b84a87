#include "jobs/scratch.h"

#include <fmt/format.h>

#include "base/units.h"
#include "huge/split.h"
#include "primes/stream.h"

namespace pqrsa {
namespace {

// In lengths of N. A reduction holds the product, its quotient's two products and slices, the reciprocal and
// a factor. The private-key operation adds N, the input's multiples and one path of its trees.
constexpr u64 kPublicShare = 9, kPrivateShare = 13;
// Of the latter, this much is for subtrees that are computed again, and is free if the tree is kept.
constexpr u64 kRecomputingShare = 2;
constexpr u64 kMostTreeLevels = 13;
// With less than this, the largest products are cut into more than four pieces, which costs more than
// computing the tree again does.
constexpr u64 kFourPiecesShare = 10;

}  // namespace

ScratchNeed ScratchNeed::of_keygen(const KeyParams& params) {
  return {params.key_bytes() + 2 * params.primes * sizeof(Hint), params.product_limbs(params.primes)};
}

ScratchNeed ScratchNeed::of_key_use(const KeyParams& params, bool has_secret) {
  return {(has_secret ? kPrivateShare : kPublicShare) * params.key_bytes(),
          2 * params.product_limbs(params.primes), has_secret ? params.key_bytes() : 0};
}

u64 ScratchNeed::least_bytes() const { return held_bytes + least_product_scratch_bytes(product_limbs); }

ScratchShares ScratchNeed::share_out(u64 budget_bytes) const {
  if (budget_bytes == 0) return {};
  if (budget_bytes < least_bytes()) {
    throw Error(Status::kUsage,
                fmt::format("this job cannot be done in {} of scratch space", format_size(budget_bytes)),
                fmt::format("give --scratch {} or more", format_size(least_bytes() + least_bytes() / 100)));
  }
  const u64 free = budget_bytes - held_bytes;
  const u64 beside_tree = free - std::min(free, (kMostTreeLevels - kRecomputingShare) * key_bytes);
  const u64 products = std::min(free, std::max(beside_tree, kFourPiecesShare * key_bytes));
  return {products, free - products + kRecomputingShare * key_bytes};
}

}  // namespace pqrsa
