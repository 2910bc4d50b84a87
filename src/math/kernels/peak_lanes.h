// Loops that keep the CPU's floating-point units as busy as they can be, to set the kernels against.
#pragma once

#include <utility>

#include "base/types.h"

namespace pqrsa {

// A round is one step of each chain. Enough chains hide the latency of two units, and fit sixteen registers.
constexpr int kPeakChains = 12, kMixedMultiplyChains = 8, kMixedAddChains = 6;

// The chains are parameters, since the compiler would keep an array of them in memory.
template <class Lanes, int Multiplies, int... K>
void spin_chains(u64 rounds, double* sink, std::integer_sequence<int, K...>) {
  const typename Lanes::Vector step = Lanes::load(sink);
  [&](auto... chain) {
    while (rounds-- > 0) ((chain = K < Multiplies ? Lanes::mul_add(step, step, chain) : chain + step), ...);
    Lanes::store(sink, (chain + ...));
  }(Lanes::all(K)...);
}

template <class Lanes, int Multiplies, int Adds>
void spin_units(u64 rounds, double* sink) {
  spin_chains<Lanes, Multiplies>(rounds, sink, std::make_integer_sequence<int, Multiplies + Adds>());
}

}  // namespace pqrsa
