// Instantiates the vector kernels for one lane type.
#pragma once

#include "kernels/kernel.h"
#include "kernels/ntt_digits.h"
#include "kernels/ntt_lanes.h"
#include "kernels/power_lanes.h"

namespace pqrsa {

template <class Lanes>
constexpr NttCode ntt_code(u64 crossover_limbs) {
  return {.crossover_limbs = crossover_limbs,
          .unpack = NttDigits<Lanes>::unpack,
          .pack = NttDigits<Lanes>::pack,
          .forward_columns = NttLanes<Lanes>::forward_columns,
          .inverse_columns = NttLanes<Lanes>::inverse_columns,
          .forward_row = NttLanes<Lanes>::forward_row,
          .convolve_row = NttLanes<Lanes>::convolve_row,
          .recombine = NttDigits<Lanes>::recombine};
}

// `pqrsa bench crossover` measures the crossover.
template <class Lanes>
constexpr LaneCode lane_code(u64 crossover_limbs) {
  return {.lanes = Lanes::kWidth,
          .power = PowerLanes<Lanes>::run,
          .windowed_power = PowerLanes<Lanes>::run_windowed,
          .ntt = ntt_code<Lanes>(crossover_limbs)};
}

}  // namespace pqrsa
