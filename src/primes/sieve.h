// Removing candidates with a small factor: by trial division, and by batch smoothness detection.
#pragma once

#include <vector>

#include "arith/natural.h"

namespace pqrsa {

constexpr u64 kMostTrialLog2 = 14;

// Trial division of numbers of one width by the primes from 5 up.
class TrialDivision {
 public:
  explicit TrialDivision(u64 width_limbs);

  // True if a prime below 2^bound_log2 divides x. Primes a little above the bound may be tried too.
  bool has_factor_vartime(ConstLimbs x, u64 bound_log2) const;

 private:
  // p divides a word r exactly if r * inverse, modulo 2^64, is at most limit.
  struct Divisor {
    u64 inverse, limit;
  };
  // Primes whose product fits a word share one pass over the number.
  struct Group {
    u64 least_prime, product, product_inverse;
    std::vector<Divisor> divisors;
    std::vector<u64> limb_weights;  // 2^(64 i) mod product.
  };

  std::vector<Group> groups_;
};

// The product of the primes from 5 up to 2^bound_log2. It is built once, and shared by all threads.
const Natural& primorial(u64 bound_log2);
bool primorial_is_built(u64 bound_log2);

// Frees them all. No thread may be using one.
void drop_primorials();

// The primorial's size, a little overestimated.
u64 primorial_limbs(u64 bound_log2);

// For each of the numbers side by side in `candidates`, whether it is free of primes below 2^bound_log2.
std::vector<bool> batch_sieve_vartime(ConstLimbs candidates, u64 width_limbs, u64 bound_log2);

}  // namespace pqrsa
