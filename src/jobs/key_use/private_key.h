// The private-key operation, with no inversion.
//
// Interpolating y_i, the sum of y_i N/p_i, gives y_i D modulo p_i, where D is the sum of every N/p_i. So with
// a random r, interpolating the inverse e-th roots of v (rD)^e gives v^(-1/e) / r. The primes meet only that
// blinded number.
#pragma once

#include "huge/modular.h"
#include "jobs/keygen/product_tree.h"

namespace pqrsa {

// The name of r's keystream in the workshop.
constexpr const char* kBlindingStream = "root blinding";

// Where the root is stored, and the mark that this copy of it passed its check.
constexpr const char* kRootName = "work/root/value.h5";
constexpr const char* kRootCheckName = "work/root/check/passed.h5";

// Whether only a unit has a root that its check proves right. Modulo a prime that divides c, there is no
// inverse root, and modulo a power of that prime there is no root, or many. Otherwise x^e = c has one
// solution.
inline bool needs_unit(const KeyParams& params, bool inverse) { return inverse || !params.powers.empty(); }
Error not_a_unit();

class PrivateKey {
 public:
  // If the product tree takes more than `tree_bytes` of disk, each node is computed again for each use.
  PrivateKey(const Graph& graph, const KeyInfo& info, u64 tree_bytes);

  // N, made again from the primes.
  const Modulus& modulus() const;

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

std::vector<Meter> survey_private_key(const fs::path& run_dir, u64 primes);

void add_private_operations(Operations& operations, const Workshop& workshop, const PrimeSource& source);

}  // namespace pqrsa
