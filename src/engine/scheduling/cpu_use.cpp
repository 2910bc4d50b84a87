#include "engine/scheduling/cpu_use.h"

#include <unistd.h>

#include <fstream>

#include "base/clock.h"

namespace pqrsa {

// Stolen time is what a hypervisor gave to other guests.
CpuUse CpuUse::now() {
  std::string label;
  u64 user = 0, nice = 0, kernel = 0, idle = 0, waiting = 0, interrupts = 0, deferred = 0, stolen = 0;
  std::ifstream("/proc/stat") >> label >> user >> nice >> kernel >> idle >> waiting >> interrupts >>
      deferred >> stolen;
  return {steady_seconds(), real(user + nice + kernel + stolen) / real(sysconf(_SC_CLK_TCK)), cpu_seconds()};
}

std::optional<CpuUse> CpuMeter::sample() {
  if (steady_seconds() < sampled_ + 1) return std::nullopt;
  const CpuUse now = CpuUse::now();
  sampled_ = now.seconds;
  return CpuUse{now.seconds - start_.seconds, now.node_cpu_seconds - start_.node_cpu_seconds,
                now.rank_cpu_seconds - start_.rank_cpu_seconds};
}

}  // namespace pqrsa
