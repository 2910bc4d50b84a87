// The private-key operation, with no inversion.
//
// Each prime p_i has a random blinding r_i, so t, the sum of r_i N/p_i, is uniform modulo N. The primes meet
// only u = v t^e. Interpolating (u^(-1/e) + 1) r_i gives v^(-1/e) + t. Without the 1, r_i would cancel at the
// leaf, and the interpolation, which takes variable time, would run on values that the input alone
// determines.
#pragma once

#include "engine/integers/modular.h"
#include "jobs/keygen/product_tree.h"

namespace pqrsa {

// The tasks that meet the primes, each for a range of them, in root_leaves.cpp.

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

// The graph above those tasks.

// Where the root is stored. What is known of this copy of it lies in the folder, and goes if it is made
// again.
constexpr const char* kRootName = "work/roots/value.h5";
constexpr const char* kRootCheckFolder = "work/roots/check";
constexpr const char* kRootCheckName = "work/roots/check/passed.h5";

class PrivateKey {
 public:
  PrivateKey(const Graph& graph, const KeyInfo& info);

  // N, made again from the primes.
  const Modulus& modulus() const { return modulus_; }

  // For c below N: its e-th root, or 1 over that. Where `needs_unit` holds, the job rejects any other c.
  // It may be used only once the check exists, since one faulty root factors N.
  struct Root {
    Stored value;
    Node check;
  };
  Root root(const Stored& c, const mpz_class& e, bool inverse) const;

 private:
  class Trees;

  Graph graph_;
  std::shared_ptr<const Trees> trees_;
  Modulus modulus_;
};

std::vector<StageProgress> survey_private_key(const fs::path& run_dir, u64 primes);

void add_private_operations(Operations& operations, const TaskEnvironment& env, const PrimeSource& source);

}  // namespace pqrsa
