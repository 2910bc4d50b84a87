// Products of powers, and batches of roots, over any kind of number.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "math/arith/natural.h"

namespace pqrsa {

// A product of powers as one chain of squares and products, so that the terms share their squarings.

template <class Value>
struct PowerTerm {
  Value base;
  mpz_class exponent;  // Public.
};
template <class Value>
using PowerTerms = std::vector<PowerTerm<Value>>;

// The first step is a base to start from. Each later one is a base to multiply by, or null for a square.
template <class Value>
std::vector<const Value*> power_steps(const PowerTerms<Value>& terms) {
  u64 bits = 0;
  for (const PowerTerm<Value>& term : terms) bits = std::max(bits, bit_length(limbs_of(term.exponent)));
  std::vector<const Value*> steps;
  while (bits-- > 0) {
    if (!steps.empty()) steps.push_back(nullptr);
    for (const PowerTerm<Value>& term : terms) {
      if (mpz_tstbit(term.exponent.get_mpz_t(), bits) != 0) steps.push_back(&term.base);
    }
  }
  return steps;
}

// Fiat's batch RSA: roots of several values, for pairwise coprime exponents, from one root of their
// combination. It is written over any kind of value that has a product of powers.

// A node's value is r^exponent, where r is the product of the roots below it.
template <class Value>
struct FiatTree {
  using Product = std::function<Value(const PowerTerms<Value>&)>;

  Value value;
  mpz_class exponent;
  std::vector<FiatTree> halves;  // Two, or none.

  // Each leaf is a value and the degree of its root.
  static FiatTree of(std::span<const PowerTerm<Value>> leaves, const Product& product) {
    if (leaves.size() == 1) return {leaves[0].base, leaves[0].exponent, {}};
    std::vector<FiatTree> halves;
    halves.push_back(of(leaves.first(leaves.size() / 2), product));
    halves.push_back(of(leaves.subspan(leaves.size() / 2), product));
    return {product({{halves[0].value, halves[1].exponent}, {halves[1].value, halves[0].exponent}}),
            halves[0].exponent * halves[1].exponent, std::move(halves)};
  }

  // With x = 1 modulo one half's exponent and 0 modulo the other's, r^x is that half's root times powers of
  // the two halves' values. This gives z^x times those powers.
  PowerTerms<Value> isolating(u64 side, const Value& z) const {
    const FiatTree &own = halves[side], &other = halves[1 - side];
    mpz_class inverse;
    mpz_invert(inverse.get_mpz_t(), other.exponent.get_mpz_t(), own.exponent.get_mpz_t());
    const mpz_class x = inverse * other.exponent;
    return {{z, x}, {other.value, inverse}, {own.value, (x - 1) / own.exponent}};
  }

  // The leaves' roots in order, from z = 1/r, with no inversion (Hamburg, Tunstall and Xiao, section 3.2).
  void roots_from_inverse(std::vector<Value>& roots, const Value& z, const Product& product) const {
    if (halves.empty()) return roots.push_back(product({{z, exponent - 1}, {value, 1}}));
    for (u64 side = 0; side < 2; ++side)
      halves[side].roots_from_inverse(roots, product(isolating(side, z)), product);
  }
};

}  // namespace pqrsa
