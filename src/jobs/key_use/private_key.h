// The private-key operation, with no inversion.
//
// Each prime p_i has a random blinding r_i, so t, the sum of r_i N/p_i, is uniform modulo N. The primes meet
// only u = v t^e. Interpolating (u^(-1/e) + 1) r_i gives v^(-1/e) + t. Without the 1, r_i would cancel at the
// leaf, and the interpolation, which takes variable time, would run on values that the input alone
// determines.
#pragma once

#include "engine/integers/modular.h"
#include "jobs/key_use/root_leaves.h"

namespace pqrsa {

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
