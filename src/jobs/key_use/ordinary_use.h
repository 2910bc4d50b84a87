// The steps that a variant or imported key of ordinary size takes as one task.
#pragma once

#include "engine/integers/modular.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

// N, made again from the primes.
Stored ordinary_modulus(const Graph& graph, const KeyInfo& info);

// The root of each base, to the degree of its exponent, checked before it is stored. A rebalanced key's root
// that is not `published` is only computed twice, since raising it to the power e would cost more than the
// short exponents save.
std::vector<Stored> ordinary_roots(const Graph& graph, const KeyInfo& info, const PowerTerms<Stored>& batch,
                                   bool published);

// x^e modulo n, for a rebalanced key's e.
Stored long_power(const Graph& graph, const std::string& name, const Stored& x, const Stored& n);

void add_ordinary_operations(Operations& operations, const TaskEnvironment& env, const KeyInfo& info,
                             const std::optional<PrimeSource>& source);

}  // namespace pqrsa
