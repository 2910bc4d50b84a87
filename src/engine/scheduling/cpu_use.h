// How much CPU time a rank's whole node uses beside the rank itself, which shows whether others share it.
#pragma once

#include "base/record.h"

namespace pqrsa {

struct CpuUse {
  double seconds = 0;  // On the clock.
  double node_cpu_seconds = 0, rank_cpu_seconds = 0;

  static CpuUse now();
};
PQRSA_RECORD(CpuUse, seconds, node_cpu_seconds, rank_cpu_seconds)

class CpuMeter {
 public:
  // Since the meter was made. Nothing within a second of the last, since a large node is slow to answer.
  std::optional<CpuUse> sample();

 private:
  CpuUse start_ = CpuUse::now();
  double sampled_ = start_.seconds;
};

}  // namespace pqrsa
