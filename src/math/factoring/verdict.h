// What an audit has shown.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/record.h"
#include "math/factoring/audit_plan.h"

namespace pqrsa {

// Divisors of N, each with the method that found it first.
using FoundFactors = std::map<mpz_class, std::string>;

struct FoundFactor {
  std::optional<std::string> factor;  // In decimal, unless it is too long.
  u64 bits = 0, power = 1;
  bool prime = false;
  std::string method;
};
PQRSA_RECORD(FoundFactor, factor, bits, power, prime, method)

struct Verdict {
  u64 modulus_bits = 0, factor_bits = 0;
  double probability = 0;
  u64 curves = 0, b1 = 0, b2 = 0;
  std::vector<FoundFactor> factors;
  u64 cofactor_bits = 0;
  std::optional<bool> cofactor_prime;  // Unless it is too long to test.

  // As JSON, with null for what is empty.
  std::string text() const;
  static std::optional<Verdict> read(const std::string& text);
};
PQRSA_RECORD(Verdict, modulus_bits, factor_bits, probability, curves, b1, b2, factors, cofactor_bits,
             cofactor_prime)

// `plan` has the curves that were tried. Throws WrongResult if a finding does not divide N.
// A factor of more than `most_shown_bytes`, which only a root can be, is given by its length alone.
Verdict verdict_of(mpz_class n, FoundFactors findings, const AuditPlan& plan,
                   u64 most_shown_bytes = 32 * kMiB);

// Each factor on a line of its own, in decimal; or else what is ruled out.
std::string format_verdict(const Verdict& verdict);

// Throws an Error with Status::kRejected if N is prime or has a factor.
void reject_if_broken(const Verdict& verdict);

}  // namespace pqrsa
