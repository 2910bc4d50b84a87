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

}  // namespace pqrsa
