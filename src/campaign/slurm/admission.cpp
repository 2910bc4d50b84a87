#include "campaign/slurm/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/units.h"
#include "storage/files/files.h"

namespace pqrsa {
namespace {

// None if sinfo does not answer, as at sites that hide it.
std::vector<SlurmNode> partition_nodes(const SbatchOptions& options) {
  std::vector<SlurmNode> nodes;
  try {
    nodes = slurm_nodes(value_of(options, "clusters"));
  } catch (const Error&) {
    return {};
  }
  const Words partitions = split_at(',', value_of(options, "partition"));
  std::erase_if(nodes, [&](const SlurmNode& node) {
    return partitions.empty() ? !node.by_default : std::ranges::count(partitions, node.partition) == 0;
  });
  return nodes;
}

bool lifts_time_limit(const std::string& qos) {
  try {
    return !qos.empty() && std::ranges::any_of(ask_slurm("", {"sacctmgr", "--noheader", "--parsable2", "show",
                                                              "qos", "name=" + qos, "format=flags"}),
                                               [](const auto& line) {
                                                 return line.find("PartitionTimeLimit") != std::string::npos;
                                               });
  } catch (const Error&) {
    return false;
  }
}

std::vector<SlurmNode> large_enough(std::vector<SlurmNode> all, const NodeClass& nodes) {
  std::erase_if(all, [&](const SlurmNode& node) {
    return node.cpus < nodes.cores || node.memory_bytes < nodes.memory_bytes;
  });
  return all;
}

// --test-only fails in the same words for nodes that are drained as for nodes that do not exist, but sbatch
// takes a job for the first kind.
bool only_lacks_nodes_for_now(const std::string& failure, const SbatchOptions& options,
                              const NodeClass& nodes) {
  const auto says = [&](const char* words) { return failure.find(words) != std::string::npos; };
  if (says("node not available") || says("nodes are busy") || says("not usable now")) return true;
  if (!says("node configuration is not available")) return false;
  std::vector<SlurmNode> fitting = partition_nodes(options);
  if (fitting.empty()) return true;
  fitting = large_enough(fitting, nodes);
  return fitting.size() >= nodes.nodes_per_job && !std::ranges::all_of(fitting, &SlurmNode::available);
}

u64 whole_node_bytes(const Cluster& cluster, const NodeClass& nodes) {
  u64 least = 0;
  for (const SlurmNode& node : partition_nodes(cluster.sbatch_options(nodes))) {
    if (node.cpus >= nodes.cores && (least == 0 || node.memory_bytes < least)) least = node.memory_bytes;
  }
  return least;
}

// Of several partitions, the one that allows the largest job counts.
void fit_to_partition(NodeClass& nodes, const SbatchOptions& options) {
  std::map<std::string, u64> counts;
  u64 least = 1, most = 0;
  for (const SlurmNode& node : large_enough(partition_nodes(options), nodes)) {
    const u64 allowed = std::min(++counts[node.partition], node.max_nodes);
    if (allowed > most) std::tie(least, most) = std::pair(node.min_nodes, allowed);
  }
  if (most == 0) return;
  nodes.max_nodes = std::min(nodes.top_nodes(), most);
  nodes.min_nodes = std::max(nodes.min_nodes, std::min(least, nodes.max_nodes));
}

}  // namespace

Cluster with_classes(Cluster cluster, const std::vector<NodeClass>& classes) {
  cluster.describe(classes);
  for (NodeClass& nodes : cluster.classes) {
    if (nodes.all_memory && nodes.memory_bytes == 0) nodes.memory_bytes = whole_node_bytes(cluster, nodes);
    if (nodes.tree && nodes.top_nodes() > 1) fit_to_partition(nodes, cluster.sbatch_options(nodes));
  }
  return cluster;
}

void refuse_long_jobs(const Cluster& cluster, const NodeClass& nodes) {
  const SbatchOptions options = cluster.sbatch_options(nodes);
  const std::vector<SlurmNode> candidates = partition_nodes(options);
  if (candidates.empty() || !value_of(options, "time-min").empty()) return;
  const SlurmNode& longest = *std::ranges::max_element(candidates, {}, &SlurmNode::limit_seconds);
  if (nodes.limit_seconds <= longest.limit_seconds || lifts_time_limit(value_of(options, "qos"))) return;
  throw Error(
      Status::kUsage,
      fmt::format("[nodes.{}] has a time_limit of {}, above the {} of the partition {}, so its jobs would "
                  "never start",
                  nodes.section(), format_duration(nodes.limit_seconds),
                  format_duration(longest.limit_seconds), longest.partition),
      fmt::format(
          "set time_limit = \"{:.0f}m\" or less in that section; a run takes as many jobs as it needs",
          longest.limit_seconds / 60));
}

void require_admission(const Cluster& cluster, const NodeClass& nodes, const std::string& script) {
  refuse_long_jobs(cluster, nodes);
  const TemporaryName file(temporary_beside(fs::temp_directory_path() / "pqrsa.sbatch"));
  publish_text(file.path(), script, Access::kOwner);
  try {
    run_command({"sbatch", "--test-only", file.path()}, environment_for_jobs(), kSlurmTimeoutSeconds);
  } catch (const Error& error) {
    if (is_silence(error.what())) throw;
    if (only_lacks_nodes_for_now(error.what(), cluster.sbatch_options(nodes), nodes))
      return say(fmt::format("the nodes for [nodes.{}] are not available now; its jobs will wait for them",
                             nodes.section()));
    throw Error(error.status(), fmt::format("[nodes.{}]: {}", nodes.section(), error.what()),
                fmt::format("its jobs ask for {} cores{} on each node; compare its keys with what `sinfo "
                            "-o '%P %c %m %l'` shows",
                            nodes.cores,
                            nodes.memory_bytes == 0
                                ? ""
                                : fmt::format(" and {} megabytes", ceil_div(nodes.memory_bytes, kMiB))));
  }
}

}  // namespace pqrsa
