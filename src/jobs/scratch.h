// How each kind of job spends --scratch: on the integers that it must hold, on the products under way, and
// on keeping a product tree instead of computing it again.
#pragma once

#include "huge/planner.h"
#include "primes/key_params.h"

namespace pqrsa {

struct ScratchNeed {
  u64 held_bytes = 0;                // Whatever the budget.
  u64 product_limbs = 0;             // Of the largest product.
  u64 result_limbs = product_limbs;  // The most that a product's result adds to what is held.
  u64 key_bytes = 0;                 // Zero unless the job would keep a tree.

  static ScratchNeed of_keygen(const KeyParams& params);
  // `further_integers` are held beside those of an encryption or of a root.
  static ScratchNeed of_key_use(const KeyParams& params, bool has_secret, u64 further_integers = 0);

  // Where ranks exchange their tiles, the shared disk holds only integers.
  u64 least_bytes(bool exchanged = false) const;
  // Throws if the budget is less than the least.
  ScratchPolicy share_out(const Settings& settings, u64 segment_limbs = ScratchPolicy().segment_limbs) const;
};

}  // namespace pqrsa
