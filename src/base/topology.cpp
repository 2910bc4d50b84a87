#include "base/topology.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <set>
#include <string>

#include "base/machine.h"

namespace pqrsa {

u64 allowed_cores() {
  std::array<cpu_set_t, 8> set{};
  if (sched_getaffinity(0, sizeof(set), set.data()) != 0) return online_cpus();
  std::set<std::string> cores;
  for (u64 cpu = 0; cpu < 8 * sizeof(set); ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof(set), set.data())) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream("/sys/devices/system/cpu/cpu" + siblings + "/topology/thread_siblings_list") >> siblings;
    cores.insert(siblings);
  }
  return cores.size();
}

u64 numa_domain() {
  unsigned domain = 0;
  syscall(SYS_getcpu, nullptr, &domain, nullptr);
  return pretended_numa_domain.value_or(domain);
}

}  // namespace pqrsa
