// The checks of `pqrsa doctor`, as each rank makes them.
#pragma once

#include "campaign/forecast/transfer_rates.h"
#include "campaign/slurm/cluster_config.h"
#include "storage/files/files.h"

namespace pqrsa {

struct Finding {
  std::string check;
  bool ok = true;
  std::string message, hint;

  bool operator==(const Finding&) const = default;
};
PQRSA_RECORD(Finding, check, ok, message, hint)

// `folder` is empty, and the caller's to remove.
Finding probe_filesystem(const fs::path& folder);
Finding probe_striping(const fs::path& folder);
// `ranks` share this node.
Finding probe_memory(u64 rank_bytes, u64 ranks, u64 limit_bytes);
Finding probe_kernel(const std::string& kernel);

// Sets `usable` to the folder, if it can take tiles.
Finding probe_local_disk(fs::path& usable, const fs::path& named, const std::vector<NodeClass>& classes);
// For one of a class's rates, in bytes a second.
Finding judge_rate(const NodeClass& nodes, const std::string& key, u64 described_bytes,
                   double measured_bytes);
// Beside `bandwidth`, `node_bandwidth` and `quota`. Nothing if no rank could write.
std::vector<Finding> judge_filesystem(const FilesystemRate& rate, const Cluster& cluster,
                                      const std::vector<NodeClass>& classes);

// How `pqrsa doctor` measures the time for which a host's view of a name stays stale.

// Two names in a folder, of which one is made and the other removed. The calls come in this order.
class StaleProbe {
 public:
  explicit StaleProbe(fs::path folder) : folder_(std::move(folder)) {}

  void prepare() const;  // On one host.
  void look() const;     // On the others, which then have both in their caches.
  void change() const;   // On the first.
  // On the others: how long after `changed`, by the steady clock, both changes show. Zero if they do at once.
  double seconds_stale(double changed, std::optional<double> visibility_delay) const;
  // `seconds` is the longest on any other host, if there is one.
  Finding judge(std::optional<double> seconds, std::optional<double> visibility_delay) const;

 private:
  double longest_wait(std::optional<double> visibility_delay) const;

  fs::path folder_;
};

}  // namespace pqrsa
