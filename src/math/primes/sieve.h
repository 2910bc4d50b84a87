// Removing candidates with a small factor: by trial division, and by batch smoothness detection.
#pragma once

#include <vector>

#include "math/arith/natural.h"

namespace pqrsa {

constexpr u64 kMostTrialLog2 = 14, kMostSieveLog2 = 40;

// Trial division of numbers of one width by the primes from 5 up.
class TrialDivision {
 public:
  explicit TrialDivision(u64 width_limbs);

  // Clears the flag of each number that a prime below 2^bound_log2 divides, and passes over those whose flag
  // is clear. Primes a little above the bound may be tried too. It is fastest for kBatch numbers at once.
  void sift_vartime(std::span<u8> survives, ConstLimbs numbers, u64 bound_log2) const;
  static constexpr u64 kBatch = 256;

 private:
  u64 block_values() const;

  u64 width_limbs_;
  std::vector<double> table_;  // As TrialArgs has it.
};

// The product of those from 5 up that lie in [first, end). There is at least one.
Natural product_of_primes(u64 first, u64 end);

// The product of the primes from 5 up to 2^bound_log2. It is built once, on the caller's threads, and shared
// by all.
const Natural& primorial(u64 bound_log2);
bool primorial_is_built(u64 bound_log2);

// Frees them all. No thread may be using one.
void drop_primorials();

// The primorial's size, a little overestimated.
u64 primorial_limbs(u64 bound_log2);

// Whether each of the odd numbers is coprime to its rest, which is as wide.
void find_coprime_vartime(std::span<u8> coprime, ConstLimbs numbers, ConstLimbs rests);

}  // namespace pqrsa
