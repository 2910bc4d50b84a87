#include "jobs/keygen/prime_source.h"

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
          [](PrimeRange) { return u64{0}; }, key->longest_prime_bits()};
}

Natural PrimeSource::factors(PrimeRange range) const {
  Natural plain = primes(range);
  if (params.powers.empty()) return plain;
  const u64 width = params.prime_limbs(), factor_width = params.factor_limbs();
  Natural powers(range.count * factor_width);
  for (u64 i = 0; i < range.count; ++i) {
    Digits power{1};
    for (u64 k = 0; k < params.power_of(range.first + i); ++k)
      power = silent_product(power, plain.slice(i * width, width));
    assign(powers.slice(i * factor_width, factor_width), power);
  }
  return powers;
}

std::vector<OrdinaryKey::PrimePower> PrimeSource::prime_powers() const {
  const Natural all = primes({0, params.primes});
  const u64 width = all.size() / params.primes;
  std::vector<OrdinaryKey::PrimePower> list;
  list.reserve(params.primes);
  for (u64 i = 0; i < params.primes; ++i)
    list.push_back({digits_of(trimmed(all.slice(i * width, width))), params.power_of(i)});
  return list;
}

Residue PrimeSource::residue(const ResidueRing& ring, PrimeRange range) const {
  const u64 piece = 2 * kMiB / kLimbBytes / params.factor_limbs();
  Residue product = ResidueRing::kOne;
  for (u64 done = 0; done < range.count; done += piece) {
    product = ring.multiply(
        product, ring.product_of(factors({range.first + done, std::min(piece, range.count - done)}),
                                 params.factor_limbs()));
  }
  return product;
}

}  // namespace pqrsa
