// Arithmetic modulo a stored N: in one task where it fits a worker, and otherwise as products of its own.
#pragma once

#include "engine/integers/graph.h"
#include "math/arith/power_steps.h"

namespace pqrsa {

// A factor may have this many limbs more than N.
constexpr u64 kFactorExcessLimbs = 3;

// The memory for a product modulo an N of this length, and for a reciprocal of this precision, as one task.
u64 modular_product_bytes(u64 n_limbs);
u64 reciprocal_bytes(u64 precision_limbs);

class Modulus {
 public:
  // N's top limb is not zero. `folder` gets its reciprocal, if any step needs one, good for fractions of that
  // length, and the tiles of both.
  Modulus(const Graph& graph, const std::string& folder, const Stored& n, u64 fraction_limbs = 0);

  const Stored& n() const { return n_.value; }
  // What a failed check of a fraction may be due to.
  std::vector<std::string> estimates() const { return {reciprocal_.value.node.name, reciprocal_.kept_in}; }

  // The product of powers modulo N. It takes at least one multiplication. Unless it is `exact`, it may be N
  // too large, and has one limb more.
  Stored product(const Graph& graph, const std::string& name, const PowerTerms<Stored>& terms,
                 bool exact = true) const;

  // x modulo N, where x is no longer than a product of two factors.
  Stored reduced(const Graph& graph, const std::string& name, const Stored& x, bool exact = true) const;

  // The first `limbs` limbs after the point of x / N, within 2 units, for x below 2N.
  Stored fraction(const Graph& graph, const std::string& name, const Stored& x, u64 limbs) const;

 private:
  View n_;
  bool has_fractions_;
  u64 precision_limbs_;
  View reciprocal_;  // Never too large, and at most 6 too small.
};

void add_modular_operations(Operations& operations, const TaskEnvironment& env);

}  // namespace pqrsa
