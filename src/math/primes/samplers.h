// Drawing numbers with no small factor, by Hamburg, Tunstall and Xiao's algorithms 3, 4 and 6.
// docs/streams.md defines them. The definition can never change.
#pragma once

#include <functional>

#include "base/crypto.h"
#include "math/arith/natural.h"

namespace pqrsa {

// The random numbers of one candidate.
class Draws {
 public:
  Draws(Keystream& keystream, u64 stream, u64 position)
      : keystream_(keystream), stream_(stream), block_(position << 32) {}

  // The next limbs, one more than `bound` has, modulo it.
  mpz_class below(const mpz_class& bound);
  u64 below(u64 bound);

 private:
  u64 next_limb();

  Keystream& keystream_;
  u64 stream_, block_;
  std::array<u64, 64> limbs_;
  u64 used_ = limbs_.size();
};

struct CoprimeSampler {
  mpz_class modulus = 1;  // M, the product of the first primes from 5 up. It is 1 for the uniform sampler.
  double unit_share = 1;  // Of all numbers, those that are coprime to M.
  std::function<mpz_class(Draws&)> draw;

  // With the largest M of at most `modulus_bits`. `for_safe` has the sampler crt keep x - 1 a unit too.
  static const CoprimeSampler& named(const std::string& name, u64 modulus_bits, bool for_safe);
};

// The numbers from `least` to `most` that are `residue` modulo `step`, and the sampler's unit modulo its M.
class Progression {
 public:
  Progression(const mpz_class& least, const mpz_class& most, const mpz_class& residue, const mpz_class& step,
              const CoprimeSampler& units);

  mpz_class draw(Draws draws) const;

 private:
  const CoprimeSampler& units_;
  mpz_class least_, residue_, step_;
  mpz_class inverse_;  // Of M, modulo the step.
  mpz_class period_, periods_;
};

}  // namespace pqrsa
