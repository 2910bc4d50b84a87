#include "cluster/description.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace pqrsa {

const NodeClass* Cluster::big_class() const {
  const auto found = std::ranges::find_if(classes, &NodeClass::big);
  return found == classes.end() ? nullptr : &*found;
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
    if (nodes.big && (nodes.primes || nodes.tree || nodes.count != 1)) {
      throw refuse("is the large-memory node, which is one node with no other stage",
                   "describe its other use as a second class");
    }
    if (nodes.big && nodes.memory_bytes == 0)
      throw refuse("is the large-memory node, and has no memory", "add it, as in memory = \"3TB\"");
  }
}

}  // namespace pqrsa
