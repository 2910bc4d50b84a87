// The parameters that, with a seed, determine a key.
#pragma once

#include <gmpxx.h>

#include <string>
#include <vector>

#include "base/record.h"
#include "base/types.h"

namespace pqrsa {

constexpr u64 kLeastPrimeBits = 256;
constexpr u64 kMostPrimeBits = 8192;
constexpr u64 kMostKeyBits = u64{1} << 44;
constexpr u64 kMostOrdinaryBits = u64{1} << 16;  // Of a key that one task uses whole.
constexpr u64 kMostExponentBits = 256;
constexpr u64 kMostListed = 8;  // Powers, or exponents of a batch.
constexpr u64 kMostPower = 8;
constexpr u64 kMostBatchExponent = 255;

struct KeyParams {
  u64 primes = 0;
  u64 prime_bits = 4096;
  std::string usage = "standard";
  bool dummy = false;
  u64 stream_primes = 0;  // If not zero, the key has the first primes of a larger key of this many.

  // The variants. Zero or an empty list leaves one out.
  std::string sampler = "uniform";
  mpz_class exponent = 3;
  std::vector<u64> exponents;  // In place of one, for batch decryption.
  u64 crt_bits = 0;            // Of a rebalanced key's short private exponents. Its e comes from those.
  std::vector<u64> powers;     // Of the primes in N. The list repeats.
  u64 modulus_bits = 0;        // The exact length of N.

  u64 prime_limbs() const { return ceil_div(prime_bits, kLimbBits); }

  // N's factors are the primes' powers.
  u64 power_of(u64 prime) const { return powers.empty() ? 1 : powers[prime % powers.size()]; }
  u64 highest_power() const;
  u64 factor_limbs() const { return ceil_div(highest_power() * prime_bits, kLimbBits); }

  // The sum of the primes' powers, and the most primes for which it is at most `degree`.
  u64 degree() const;
  u64 primes_within(u64 degree) const;

  // Room for a product of `count` factors.
  u64 product_limbs(u64 count) const { return ceil_div(count * highest_power() * prime_bits, kLimbBits); }

  // The key's nominal size. N is about 0.44 bits a prime shorter.
  u64 key_bytes() const { return ceil_div(degree() * prime_bits, 8); }

  // Of N, or of the longest that the primes could make.
  u64 nominal_bits() const { return modulus_bits != 0 ? modulus_bits : degree() * prime_bits; }
  bool admits(u64 bits) const {
    return modulus_bits != 0 ? bits == modulus_bits
                             : bits <= nominal_bits() && bits > degree() * (prime_bits - 1);
  }
  bool is_ordinary() const { return nominal_bits() <= kMostOrdinaryBits; }

  // Whether using the key takes anything but cubes and cube roots modulo distinct primes.
  bool has_variant_arithmetic() const {
    return exponent != 3 || !exponents.empty() || crt_bits != 0 || !powers.empty();
  }

  // What each p - 1 is coprime to.
  mpz_class all_exponents() const;

  // The shortest private exponents that cost the square-root attack as much as factoring N costs.
  u64 least_crt_bits() const;

  // Throws unless every parameter is within its limits.
  void validate() const;

  // What a user must hear when such a key is made.
  std::vector<std::string> warnings() const;

  // `primes`, `prime_bits`, and every other parameter that differs from its default, so that a parameter
  // added later changes no earlier key.
  Json to_json() const;
  static KeyParams from_json(const Json& json);

  // The same as sorted "name=value\n" lines, the form in which parameters are hashed.
  std::string lines() const;

  std::string describe() const;
};

const std::vector<std::string>& sampler_names();

// Numbers with commas or spaces between them. Throws an Error that says what it accepts.
std::vector<u64> parse_list(const std::string& text);

// The fields of an object as sorted "name=value\n" lines.
std::string lines_of(const Json& fields);

}  // namespace pqrsa
