// How each kind of job spends --scratch, and the room of its ranks: on the integers that it must hold, on the
// products under way, and on keeping a product tree instead of computing it again.
#pragma once

#include "engine/integers/planner.h"
#include "engine/scheduling/job.h"
#include "math/primes/key_params.h"

namespace pqrsa {

struct ScratchNeed {
  u64 held_bytes = 0;                // Whatever the budget.
  u64 product_limbs = 0;             // Of the largest product.
  u64 result_limbs = product_limbs;  // The most that a product's result adds to what is held.
  u64 key_bytes = 0;                 // Zero unless the job would keep a tree.
  u64 checkpoint_bytes = 0;          // The least for one. Zero if all the job's integers are files.

  static ScratchNeed of_keygen(const KeyParams& params);
  // `further_integers` are held beside those of an encryption or of a root.
  static ScratchNeed of_key_use(const KeyParams& params, bool has_secret, u64 further_integers = 0);

  // Where all integers are files. If ranks exchange their tiles, nothing else is.
  u64 least_bytes(bool exchanged = false) const;

  // What these ranks should set aside for integers.
  StoreShares shares(const Settings& settings, const Fleet& fleet, bool dying = false) const;
  // For ranks that have done that. Throws if the budget is less than the least.
  ScratchPolicy share_out(const Settings& settings, u64 segment_limbs = ScratchPolicy().segment_limbs,
                          const Fleet& fleet = {}) const;
  // Throws that before a run exists, as far as it can be known from this rank.
  void require(const Settings& settings) const;

  // Sets the job's shares and limits. Returns how its graphs get their policy.
  std::function<ScratchPolicy(const Fleet&)> apply_to(Job& job, const Settings& settings,
                                                      u64 segment_limbs) const;
};

}  // namespace pqrsa
