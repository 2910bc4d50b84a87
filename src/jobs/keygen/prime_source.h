// Where a key's primes come from: its streams and hints, or an imported key's own file.
#pragma once

#include "jobs/keygen/key_layout.h"
#include "math/arith/ordinary_key.h"
#include "math/arith/residue.h"

namespace pqrsa {

struct PrimeSource {
  KeyParams params;
  std::function<Natural(PrimeRange)> primes;  // Side by side.
  std::function<u64(PrimeRange)> origin;
  u64 longest_bits =
      params.prime_bits;  // Only a key from PEM can have longer primes than its parameters say.

  static PrimeSource from_hints(const KeyParams& params, const Secret& seed, const HintSource& hints);
  static PrimeSource from_key(const std::shared_ptr<const SecretKey>& key, const Secret& seed);

  // The primes' powers, side by side in factor_limbs() each.
  Natural factors(PrimeRange range) const;

  // All of them, for a key of ordinary size.
  std::vector<OrdinaryKey::PrimePower> prime_powers() const;

  // The product of the factors' residues. They are fetched a few at a time.
  Residue residue(const ResidueRing& ring, PrimeRange range) const;
};

}  // namespace pqrsa
