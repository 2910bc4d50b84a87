// Where a key's primes come from: its streams and hints, or an imported key's own file.
#pragma once

#include "arith/residue.h"
#include "jobs/key_layout.h"

namespace pqrsa {

struct PrimeSource {
  KeyParams params;
  std::function<Natural(PrimeRange)> primes;  // Side by side.
  std::function<u64(PrimeRange)> origin;

  static PrimeSource from_hints(const KeyParams& params, const Secret& seed, const HintSource& hints);
  static PrimeSource from_key(const std::shared_ptr<const SecretKey>& key, const Secret& seed);

  // The product of the primes' residues. They are fetched a few at a time.
  Residue residue(const ResidueRing& ring, PrimeRange range) const;
};

}  // namespace pqrsa
