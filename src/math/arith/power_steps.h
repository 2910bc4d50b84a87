// A product of powers as one chain of squares and products, so that the terms share their squarings.
#pragma once

#include <optional>
#include <vector>

#include "math/arith/natural.h"

namespace pqrsa {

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

}  // namespace pqrsa
