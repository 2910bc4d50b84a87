#include "kernels/lane_code.h"
#include "kernels/lanes_plain.h"
#include "tests/support/numbers.h"

namespace pqrsa {

std::vector<const Kernel*> test_kernels() {
  static constexpr LaneCode kFour = lane_code<PlainLanes<4>>(64), kEight = lane_code<PlainLanes<8>>(64);
  static constexpr Kernel kPlain4{"plain4", [] { return true; }, &kFour};
  static constexpr Kernel kPlain8{"plain8", [] { return true; }, &kEight};
  std::vector<const Kernel*> kernels{&kPlain4, &kPlain8};
  for (const Kernel& kernel : all_kernels()) kernels.push_back(&kernel);
  return kernels;
}

}  // namespace pqrsa
