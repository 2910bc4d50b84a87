// What makes a run's timings unfit to be compared with others.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/report/timings.h"

namespace pqrsa {
namespace {

constexpr u64 kMostHostsNamed = 4;
// The system's own work, as for a filesystem, stays below one of these.
constexpr double kLeastOtherCores = 0.5, kLeastOtherShare = 0.1;
// With this many primes, luck moves a host's rate by 5%.
constexpr u64 kLeastUnits = 400;
constexpr double kSlowShare = 0.75;
// A search may choose to leave every second hardware thread idle.
constexpr double kLeastCpuShare = 0.45;

double unit_rate(const HostRow& host) {
  return host.units >= kLeastUnits && host.unit_core_seconds >= 1 ? real(host.units) / host.unit_core_seconds
                                                                  : 0;
}

// Of the hosts that should be as fast as this one. Of two, it is the faster.
double usual_rate(const HostRow& host, const std::vector<HostRow>& hosts) {
  std::vector<double> rates;
  for (const HostRow& other : hosts) {
    if (unit_rate(other) > 0 && std::tie(other.cpu, other.kernel, other.node_class) ==
                                    std::tie(host.cpu, host.kernel, host.node_class))
      rates.push_back(unit_rate(other));
  }
  std::ranges::sort(rates);
  return rates.at(rates.size() / 2);
}

}  // namespace

std::vector<std::string> warnings_about(const std::vector<HostRow>& hosts) {
  std::map<std::string, std::vector<std::string>> cases;
  for (const HostRow& host : hosts) {
    if (host.other_cores >= std::max(kLeastOtherCores, kLeastOtherShare * real(host.cores)))
      cases["nodes were shared, and other processes kept cores busy"].push_back(
          fmt::format("{:.1f} on {}", host.other_cores, host.host));
    if (unit_rate(host) == 0) continue;
    if (const double share = unit_rate(host) / usual_rate(host, hosts); share < kSlowShare)
      cases["nodes were slow beside others of their kind"].push_back(
          fmt::format("{} had {:.0f}% of their speed", host.host, 100 * share));
    if (const double share = host.unit_cpu_seconds / host.unit_core_seconds; share < kLeastCpuShare)
      cases["nodes were slow, since their threads lacked CPUs"].push_back(
          fmt::format("those of {} ran {:.0f}% of the time", host.host, 100 * share));
  }
  std::vector<std::string> warnings;
  for (auto& [problem, each] : cases) {
    const u64 more = each.size() - std::min(each.size(), kMostHostsNamed);
    each.resize(each.size() - more);
    if (more != 0) each.push_back(fmt::format("and {} more", more));
    warnings.push_back(fmt::format("{}: {}", problem, fmt::join(each, ", ")));
  }
  return warnings;
}

}  // namespace pqrsa
