// Instantiates the vector kernels for one lane type.
#pragma once

#include <utility>

#include "base/types.h"
#include "math/kernels/fft_lanes.h"
#include "math/kernels/kernel.h"
#include "math/kernels/ntt_digits.h"
#include "math/kernels/ntt_lanes.h"
#include "math/kernels/power_lanes.h"
#include "math/kernels/trial.h"

namespace pqrsa {

// Loops that keep the CPU's floating-point units as busy as they can be, to set the kernels against.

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

// The tables of functions.

template <class Lanes>
constexpr NttFunctions ntt_code(u64 crossover_limbs) {
  return {.crossover_limbs = crossover_limbs,
          .unpack = NttDigits<Lanes>::unpack,
          .pack = NttDigits<Lanes>::pack,
          .forward_columns = NttLanes<Lanes>::forward_columns,
          .inverse_columns = NttLanes<Lanes>::inverse_columns,
          .forward_row = NttLanes<Lanes>::forward_row,
          .convolve_row = NttLanes<Lanes>::convolve_row,
          .recombine = NttDigits<Lanes>::recombine};
}

template <class Lanes>
void lane_power(const PowerArgs& job) {
  (job.form == PowerForm::kFewestOperations ? PowerLanes<Lanes, PowerForm::kFewestOperations>::run
                                            : PowerLanes<Lanes, PowerForm::kFewestMultiplies>::run)(job);
}

template <class Lanes>
void windowed_lane_power(const PowerArgs& job, const double* base, double* table) {
  (job.form == PowerForm::kFewestOperations
       ? PowerLanes<Lanes, PowerForm::kFewestOperations>::run_windowed
       : PowerLanes<Lanes, PowerForm::kFewestMultiplies>::run_windowed)(job, base, table);
}

// `pqrsa bench crossover` measures the crossover.
template <class Lanes, class ForPowers = Lanes>
constexpr LaneFunctions lane_code(u64 crossover_limbs) {
  return {.lanes = Lanes::kWidth,
          .power = lane_power<ForPowers>,
          .windowed_power = windowed_lane_power<ForPowers>,
          .trial_divide = trial_divide<Lanes>,
          .gcd = GcdLanes<Lanes>::run,
          .fft = {FftDigits<Lanes>::unpack, FftDigits<Lanes>::pack, FftLanes<Lanes>::columns,
                  FftLanes<Lanes>::convolve},
          .ntt = ntt_code<Lanes>(crossover_limbs),
          .spin_multiplies = spin_units<Lanes, kPeakChains, 0>,
          .spin_mixed = spin_units<Lanes, kMixedMultiplyChains, kMixedAddChains>};
}

}  // namespace pqrsa
