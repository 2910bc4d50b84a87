// What it costs to factor a key, in bit or qubit operations, as logarithms to base 2. docs/security.md gives
// the model.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "math/primes/key_params.h"

namespace pqrsa {

// The counts are doubles, since a key that reaches a high security may have over 2^64 bits.
struct KeyScale {
  double modulus_bits, primes;
  u64 prime_bits;

  static KeyScale of(const KeyParams& params);
};

struct Attack {
  std::string id, name;
  bool quantum;
  double cost_log2;
  std::string assumptions;
};

struct Attacks {
  std::array<Attack, 4> all;  // Shor's algorithm, GEECM, ECM and the number-field sieve.

  explicit Attacks(const KeyScale& key);

  const Attack& cheapest() const;
  const Attack& cheapest_classical() const;
  std::string summary() const;  // One line, rounded down.
};

// Why the model says nothing of such a key. Empty if it does.
std::string why_no_estimate(const KeyParams& params);
// One line: the cheapest attack, or else that reason.
std::string security_summary(const KeyParams& params);

constexpr int kMostSecurityBits = 256;

// The shortest key that costs every attack 2^security_bits. Unless they are given, its primes are the
// shortest that do, in whole limbs.
KeyScale least_key(double security_bits, std::optional<u64> prime_bits);

// The chance that one elliptic curve finds a prime, by Dickman's function. Sizes and chances are logarithms
// to base 2, since the chances go far below the range of a double.

// Of rho(u), the share of the numbers up to x that have no prime factor above x^(1/u). u is at most 4096.
double dickman_log2(double u);

// The curve's order must have every prime factor up to B1, but for one up to B2. It has twelve torsion
// points, and so is taken to be as smooth as a random number of size p / 23.4.
double curve_chance_log2(double prime_log2, double b1_log2, double b2_log2);

}  // namespace pqrsa
