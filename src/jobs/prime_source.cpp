#include "jobs/prime_source.h"

namespace pqrsa {

PrimeSource PrimeSource::from_hints(const KeyParams& params, const Secret& seed, const HintSource& hints) {
  return {params,
          [hints, streams = Streams::of(seed, params)](PrimeRange range) {
            return regenerate_primes(streams, range.first, hints(range.first, range.count));
          },
          [hints](PrimeRange range) { return origin_of(hints, range); }};
}

PrimeSource PrimeSource::from_key(const std::shared_ptr<const SecretKey>& key, const Secret& seed) {
  if (!key->holds_primes())
    return from_hints(key->info().params, seed, std::bind_front(&SecretKey::hints, key));
  return {key->info().params,
          [key, seed](PrimeRange range) { return key->primes(seed, range.first, range.count); },
          [](PrimeRange) { return u64{0}; }};
}

Residue PrimeSource::residue(const ResidueRing& ring, PrimeRange range) const {
  const u64 piece = 8 * kMiB / kLimbBytes / params.prime_limbs();
  Residue product = ResidueRing::kOne;
  for (u64 done = 0; done < range.count; done += piece) {
    product = ring.multiply(product,
                            ring.product_of(primes({range.first + done, std::min(piece, range.count - done)}),
                                            params.prime_limbs()));
  }
  return product;
}

}  // namespace pqrsa
