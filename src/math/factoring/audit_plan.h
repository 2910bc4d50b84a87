// The plan of an audit, and its verdict.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/record.h"
#include "math/factoring/methods.h"

namespace pqrsa {

// What an audit tries, to find any prime factor of up to a given size. It is a list of independent attempts:
// rho, p - 1, p + 1 on four conics, and then the curves.

constexpr u64 kMostFactorBits = 128;
constexpr double kAuditMiss = 0.001;  // The chance, by the model, that a prime of the full size is missed.

struct AuditPlan {
  u64 factor_bits = 0;
  u64 b1 = 0, b2 = 0, curves = 0;  // With no curves, trial division is all.
  u64 reach = 0;                   // The other methods run once, and so get this many times the bounds.

  // On `threads` threads, no attempt takes more than about a third of the time.
  static AuditPlan for_factors(u64 factor_bits, u64 threads);

  u64 attempts() const;
  // Another order, with a quarter of the curves in front: they find most factors sooner than the long
  // attempts.
  u64 likeliest_first(u64 place) const;
  static bool is_curve(u64 attempt);
  static std::string method_of(u64 attempt);
  std::vector<mpz_class> factors_found(const Ring& ring, u64 attempt) const;

  // Costs, in products modulo N, and in values held by one thread.
  double products_of(u64 attempt) const;
  double products() const;
  double longest_products() const;
  u64 values() const;

  double chance() const;  // Of finding a given prime of factor_bits.
};
PQRSA_RECORD(AuditPlan, factor_bits, b1, b2, curves, reach)

// The time of a product modulo an odd number of this size, with its share of sums, on this thread.
double measure_ring_product(u64 modulus_bits);

// What an audit has shown.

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
