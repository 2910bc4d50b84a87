// How each kind of job spends --scratch: on the integers that it must hold, on the products under way, and
// on keeping a product tree instead of computing it again.
#pragma once

#include "primes/key_params.h"

namespace pqrsa {

struct ScratchShares {
  u64 product_bytes = UINT64_MAX;
  u64 tree_bytes = UINT64_MAX;
};

struct ScratchNeed {
  u64 held_bytes = 0;     // Whatever the budget.
  u64 product_limbs = 0;  // Of the largest product.
  u64 key_bytes = 0;      // Zero unless the job would keep a tree.

  static ScratchNeed of_keygen(const KeyParams& params);
  static ScratchNeed of_key_use(const KeyParams& params, bool has_secret);

  u64 least_bytes() const;
  // Zero is no budget. Throws if it is less than the least.
  ScratchShares share_out(u64 budget_bytes) const;
};

}  // namespace pqrsa
