#include "campaign/slurm/cluster_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace pqrsa {

namespace {

SbatchOptions options_in(const SlurmSettings& words, const std::string& memory) {
  SbatchOptions keys{{"partition", words.partition},
                     {"account", words.account},
                     {"qos", words.qos},
                     {"constraint", words.constraint},
                     {"mem", memory}};
  std::erase_if(keys, [](const SbatchOption& option) { return option.value.empty(); });
  return overlay(words.options, keys);
}

}  // namespace

void Cluster::describe(std::vector<NodeClass> described) {
  classes = std::move(described);
  for (NodeClass& nodes : classes) {
    const SbatchOptions options = sbatch_options(nodes);
    const std::optional<u64> per_node = sbatch_bytes(value_of(options, "mem"));
    const u64 granted =
        per_node.value_or(sbatch_bytes(value_of(options, "mem-per-cpu")).value_or(0) * nodes.cores);
    // An exclusive job has all the node's CPUs, and the memory for each.
    const bool may_get_more = !per_node && std::ranges::count(options, "exclusive", &SbatchOption::name) != 0;
    if (granted != 0 && (nodes.memory_bytes == 0 || (granted < nodes.memory_bytes && !may_get_more)))
      nodes.memory_bytes = granted;
    if (per_node == 0U) nodes.all_memory = true;
    if (word(nodes, &SlurmSettings::launcher) == "none") nodes.max_nodes = 1;
  }
}

SbatchOptions Cluster::sbatch_options(const NodeClass& nodes) const {
  // sbatch refuses --mem beside --mem-per-cpu. The class's memory then only describes its nodes.
  const bool per_part = std::ranges::any_of(
      words.options, [](const auto& option) { return option.name.starts_with("mem-per-"); });
  const std::string memory =
      nodes.all_memory
          ? "0"
          : (nodes.memory_bytes == 0 ? "" : fmt::format("{}M", ceil_div(nodes.memory_bytes, kMiB)));
  return overlay(options_in(nodes.words, per_part ? "" : memory), options_in(words, ""));
}

const NodeClass* Cluster::big_class() const {
  const auto found = std::ranges::find_if(classes, &NodeClass::big);
  return found == classes.end() ? nullptr : &*found;
}

const NodeClass& Cluster::top_class() const {
  return *std::ranges::max_element(classes, {}, [](const NodeClass& nodes) {
    return nodes.tree ? real(nodes.top_nodes() * nodes.cores) * nodes.speed : 0;
  });
}

u64 Cluster::helper_nodes(const NodeClass& nodes) const {
  return nodes.tree ? nodes.count - (&nodes == &top_class() ? nodes.top_nodes() : 0) : 0;
}

std::vector<NodeClass> Cluster::job_classes(SharedWork shared, u64 least_top_nodes) const {
  std::vector<NodeClass> all;
  for (const NodeClass& described : classes) {
    NodeClass nodes = described;
    nodes.max_nodes = nodes.nodes_per_job;
    nodes.primes = nodes.primes && shared == SharedWork::kPrimes;
    nodes.helper = nodes.tree && shared == SharedWork::kRoots;
    nodes.tree = nodes.helper || (nodes.tree && shared == SharedWork::kAll);
    if (nodes.helper) nodes.count = helper_nodes(described);
    if (nodes.jobs() != 0 && (nodes.primes || nodes.tree || nodes.big)) all.push_back(nodes);
  }
  if (shared == SharedWork::kAll) return all;

  NodeClass top = top_class();
  const auto others = std::ranges::find(all, top.name, &NodeClass::name);
  // A search that is one job of the top's size goes on with the top, and does not queue again.
  if (others != all.end() && others->primes && others->jobs() == 1 && top.top_nodes() == top.nodes_per_job) {
    others->tree = true;
    others->count = others->nodes_per_job = least_top_nodes;
    return all;
  }
  if (others != all.end()) top.name += "+top";
  top.max_nodes = top.top_nodes();
  top.count = top.nodes_per_job = least_top_nodes;
  top.primes = top.array = false;
  all.insert(all.begin(), top);  // So that max_jobs has room for it.
  return all;
}

void Cluster::validate() const {
  for (const auto& [stage, works] :
       {std::pair("primes", &NodeClass::primes), std::pair("tree", &NodeClass::tree)}) {
    if (std::ranges::any_of(classes, works)) continue;
    throw Error(Status::kUsage, fmt::format("no class of nodes works on the {}", stage),
                fmt::format("add \"{}\" to the stages of one", stage));
  }
  if (std::ranges::count_if(classes, &NodeClass::big) > 1)
    throw Error(Status::kUsage, "two classes of nodes have the stage \"big\"",
                "keep the one with more memory");
  if (most_running_jobs() == 0) {
    throw Error(
        Status::kUsage,
        fmt::format("max_jobs is {}, which leaves no room beside the large-memory node's jobs", max_jobs),
        "allow at least 4");
  }
  for (const NodeClass& nodes : classes) {
    const auto refuse = [&](const std::string& problem, const std::string& hint) {
      return Error(Status::kUsage, fmt::format("[nodes.{}] {}", nodes.name, problem), hint);
    };
    if (nodes.jobs() == 0) throw refuse("has fewer nodes than nodes_per_job", "raise its count");
    if (nodes.min_nodes > nodes.top_nodes()) {
      throw refuse(
          fmt::format("has min_nodes = {}, and a job can have only {}", nodes.min_nodes, nodes.top_nodes()),
          "lower it; count, nodes_per_job, the partition and the launcher each limit a job");
    }
    if (nodes.big && (nodes.primes || nodes.tree || nodes.count != 1)) {
      throw refuse("is the large-memory node, which is one node with no other stage",
                   "describe its other use as a second class");
    }
    if (nodes.cores % nodes.ranks_per_node != 0)
      throw refuse("cannot share its cores equally among its ranks",
                   "choose a ranks_per_node that divides cores");
    if (nodes.big && nodes.ranks_per_node != 1)
      throw refuse("is the large-memory node, whose one rank needs all its memory",
                   "leave out its ranks_per_node");
    if (nodes.big && nodes.memory_bytes == 0)
      throw refuse("is the large-memory node, and the size of its memory is not known",
                   "add it, as in memory = \"3TB\"");
    // On a node, the default cluster is that node's own.
    const auto names_cluster = [&](const NodeClass& any) {
      return !value_of(sbatch_options(any), "clusters").empty();
    };
    if (!names_cluster(nodes) && std::ranges::any_of(classes, names_cluster))
      throw refuse("names no cluster, and another class does", "add --clusters to its sbatch_options");
  }
}

}  // namespace pqrsa
