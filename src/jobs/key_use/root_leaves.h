// The tasks of private_key.h that meet the primes, each for a range of them.
#pragma once

#include "jobs/keygen/product_tree.h"

namespace pqrsa {

// The name of the keystream in the task environment from which each prime's blinding is drawn.
constexpr const char* kBlindingStream = "root blinding";

// Whether only a unit has a root that its check proves right. Modulo a prime that divides c, there is no
// inverse root, and modulo a power of that prime there is no root, or many. Otherwise x^e = c has one
// solution.
inline bool needs_unit(const KeyParams& params, bool inverse) { return inverse || !params.powers.empty(); }
Error not_a_unit();

// The primes of a leaf task, and the length of their product. A sum has one limb more.
struct Leaf {
  PrimeRange range;
  u64 factor_limbs = 0, product_limbs = 0;

  // The least memory for either task.
  static u64 bytes(const KeyParams& params, u64 count);
};
PQRSA_RECORD(Leaf, range, factor_limbs, product_limbs)

// The sum of each blinding times the other primes. It also publishes their product, whose own task is then
// never needed.
struct SumBlindings {
  static constexpr const char* kOperation = "sum_blindings";
  Leaf leaf;
  std::string product;

  Cost cost() const;
  void run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
           TaskContext& context) const;
};
PQRSA_RECORD(SumBlindings, leaf, product)

// From the blinded number's fraction to the sum of the roots.
struct TakeRoots {
  static constexpr const char* kOperation = "take_roots";
  Leaf leaf;
  std::string fraction, exponent;
  bool inverse = false;
  u64 spare_bytes = 0;                 // For kept transforms.
  std::vector<std::string> estimates;  // All that a wrong fraction may be due to.

  Cost cost() const;
  std::vector<std::string> operands() const { return {fraction}; }
  void run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
           TaskContext& context) const;
};
PQRSA_RECORD(TakeRoots, leaf, fraction, exponent, inverse, spare_bytes, estimates)

}  // namespace pqrsa
