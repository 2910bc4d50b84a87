// The parameters that, with a seed, determine a key.
#pragma once

#include <string>

#include "base/json.h"
#include "base/types.h"

namespace pqrsa {

constexpr u64 kLeastPrimeBits = 256;
constexpr u64 kMostPrimeBits = 8192;
constexpr u64 kMostKeyBits = u64{1} << 44;

struct KeyParams {
  u64 primes = 0;
  u64 prime_bits = 4096;
  std::string usage = "standard";
  bool dummy = false;
  u64 stream_primes = 0;  // If not zero, the key has the first primes of a larger key of this many.

  u64 prime_limbs() const { return ceil_div(prime_bits, kLimbBits); }

  // Room for a product of `count` primes.
  u64 product_limbs(u64 count) const { return ceil_div(count * prime_bits, kLimbBits); }

  // The key's nominal size. N is about 0.44 bits a prime shorter.
  u64 key_bytes() const { return ceil_div(primes * prime_bits, 8); }

  // Throws unless every parameter is within its limits.
  void validate() const;

  // `primes`, `prime_bits`, and every other parameter that differs from its default, so that a parameter
  // added later changes no earlier key.
  Json to_json() const;
  static KeyParams from_json(const Json& json);

  // The same as sorted "name=value\n" lines, the form in which parameters are hashed.
  std::string lines() const;

  std::string describe() const;
};

}  // namespace pqrsa
