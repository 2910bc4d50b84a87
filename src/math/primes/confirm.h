// The second opinion on a batch of hints. Residues catch neither a composite nor a skipped prime.
#pragma once

#include <optional>

#include "math/primes/search.h"

namespace pqrsa {

// Every hint gets a strong test to base 3, and each stream whose number is a multiple of `recheck_every` is
// searched again, unless that is 0. Returns a stream whose hint is wrong, if there is one.
std::optional<u64> find_wrong_hint(const PrimeFinder& finder, u64 first, std::span<const u64> hints,
                                   u64 recheck_every);

}  // namespace pqrsa
