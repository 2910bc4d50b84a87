// Instantiates every vector kernel for one lane type.
#pragma once

#include "kernels/kernel.h"
#include "kernels/power_lanes.h"

namespace pqrsa {

template <class Lanes>
constexpr LaneCode lane_code() {
  return {.lanes = Lanes::kWidth, .power = PowerLanes<Lanes>::run};
}

}  // namespace pqrsa
