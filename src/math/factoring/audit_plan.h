// What an audit tries, to find any prime factor of up to a given size. It is a list of independent attempts:
// rho, p - 1, p + 1 on four conics, and then the curves.
#pragma once

#include "base/record.h"
#include "math/factoring/methods.h"

namespace pqrsa {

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

}  // namespace pqrsa
