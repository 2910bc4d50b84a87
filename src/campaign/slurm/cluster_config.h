// A cluster as its user describes it, once, for `plan` and `submit`. docs/config.md explains each key.
// Zero, or an empty string, stands for the site's default or for no limit.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"
#include "campaign/slurm/sbatch_options.h"

namespace pqrsa {

// What a class of nodes may set for itself, in place of the cluster's.
struct SlurmSettings {
  std::string partition, account, qos, constraint, modules, launcher;
  SbatchOptions options;
};

struct NodeClass {
  std::string name = "nodes";
  SlurmSettings words;
  u64 count = 1, nodes_per_job = 1, ranks_per_node = 1, cores = 1, memory_bytes = 0;
  u64 min_nodes = 1, max_nodes = 0;  // Of the job that does the top.
  bool all_memory = false;           // It asks for all that a node has, however much that is.
  double limit_seconds = 4 * 3600;
  std::optional<double> task_seconds;
  bool preemptible = false, array = false;
  bool primes = true, tree = true, big = false;  // The stages that it works on.
  bool helper = false;  // Its jobs work beside the one that does the top, and take only leaves.
  std::string binary, bench;
  u64 network_bytes = 0;  // In a second, from one node to the others.
  std::string local;      // A folder on each node's own disk.
  u64 local_bytes = 0, local_bandwidth_bytes = 0;
  double speed = 1;  // Of a core, against the one that was benchmarked.

  u64 jobs() const { return count / nodes_per_job; }
  u64 top_nodes() const { return max_nodes != 0 ? std::min(count, max_nodes) : count; }
  // Its name in the config.
  std::string section() const { return name.substr(0, name.find('+')); }
  // As a rank takes it by default.
  u64 rank_memory_bytes() const { return memory_bytes / 5 * 4 / ranks_per_node; }
  u64 rank_cores() const { return cores / ranks_per_node; }
};

// The work that several jobs of a run share. One job does the rest, which is the top.
enum class SharedWork { kNone, kPrimes, kRoots, kAll };

struct Cluster {
  SlurmSettings words;
  std::string mail;
  u64 max_jobs = 100;
  u64 max_core_hours = 0;
  u64 give_up_after = 8;
  double retry_seconds = 600;
  u64 bandwidth_bytes = 0, node_bandwidth_bytes = 0;  // In a second.
  u64 quota_bytes = 0;
  u64 max_files = 1'000'000;
  std::map<std::string, u64> uses{{"encrypt", 1}, {"decrypt", 1}};  // How often the key does each job.
  std::vector<NodeClass> classes;

  // Takes these classes, with the memory that their sbatch_options ask for.
  void describe(std::vector<NodeClass> described);

  const NodeClass* big_class() const;
  // Of the classes that multiply, the first of those whose job can have the most cores.
  const NodeClass& top_class() const;
  // The nodes of this class that are left to take leaves beside that job.
  u64 helper_nodes(const NodeClass& nodes) const;
  // The classes as `submit` queues them, each with one script. A job has from nodes_per_job to max_nodes
  // nodes. The top's job is a class of its own, called NAME+top if its class has other jobs too.
  std::vector<NodeClass> job_classes(SharedWork shared, u64 least_top_nodes) const;
  const std::string& word(const NodeClass& nodes, std::string SlurmSettings::*which) const {
    return (nodes.words.*which).empty() ? words.*which : nodes.words.*which;
  }
  // What the user asks of sbatch for these nodes, but for the shape of their jobs.
  SbatchOptions sbatch_options(const NodeClass& nodes) const;
  // Each running job has its successor queued behind it, and the large-memory node's two places are kept
  // free.
  u64 most_running_jobs() const { return max_jobs / 2 - (big_class() != nullptr ? 1 : 0); }
  // Throws unless every stage has nodes, and room in the queue.
  void validate() const;
};

}  // namespace pqrsa
