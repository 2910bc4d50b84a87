// The graph of a job. Nodes are described on demand, so the master never holds the whole of it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/types.h"

namespace pqrsa {

// Which workers may take a task.
enum class Place {
  kOrdinary,  // Any but those of a job that holds only the large-memory node.
  kAnywhere,
  kBigNode,
};

// A pure step: whoever runs it publishes the same content under `name`. It carries all that a worker needs.
struct Task {
  std::string name;
  std::string operation;
  Json args = Json::object();
  std::string stage;  // For progress and timings, with the next two.
  u64 level = 0;
  u64 work = 0;  // In the unit of the stage's meter.
  u64 memory_bytes = 0;
  Place place = Place::kOrdinary;
  double reserved_until = 0;  // If not zero, the Unix time at which its place is to be decided again.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, name, operation, args, stage, level, work, memory_bytes, place)

struct Node;

// A sequence of nodes that are made only as they are asked for.
class Nodes {
 public:
  Nodes() = default;
  Nodes(std::initializer_list<Node> nodes);
  Nodes(u64 count, std::function<Node(u64)> make);

  Nodes operator+(const Nodes& more) const;
  u64 size() const;
  Node operator[](u64 index) const;

 private:
  std::vector<std::pair<u64, std::function<Node(u64)>>> ranges_;
};

// How to make a node: first the inputs, then the task or the next recipe. With neither, the inputs are all.
struct Recipe {
  Nodes inputs;
  std::optional<Task> task;
  std::function<Recipe()> then;

  // A recipe that `then` gives waits until that much of the run's scratch budget is free. It holds some of it
  // until its node exists and what that spent is deleted.
  struct Scratch {
    u64 needed_bytes = 0, held_bytes = 0;

    // Letters, digits and dashes, the same for recipes that make the same files. Jobs that have a budget make
    // a node in one way at a time. Empty if the recipe makes no files of its own.
    std::string way;
    u64 stage = 0;  // Tells apart the recipes of one node that follow each other.

    // The folders that any way leaves when it is given up, apart from the node's parts.
    using Litter = std::vector<std::string> (*)(const std::string& name, const std::string& way);
    Litter litter = nullptr;
  } scratch;
};

struct Node {
  std::string name;
  std::function<Recipe()> recipe;
  std::function<Nodes()> spent;  // What nothing needs once this exists, and is then deleted.
  bool stored = true;            // False for a node that only groups others and has no file.
};

// A node for a file or folder that is only ever deleted.
inline Node named(std::string name) { return {.name = std::move(name)}; }

// A node that needs no inputs but the given ones.
Node task_node(Task task, Nodes inputs = {}, Nodes spent = {});

// A node that exists when all of `members` do.
Node group_node(std::string name, Nodes members, Nodes spent = {});

struct WorkerInfo {
  std::string host, cpu, kernel, node_class;
  u64 threads = 1;
  u64 memory_bytes = 0;
  u64 slice_bytes = UINT64_MAX;  // The memory of the largest product that it finishes in its time slice.
  bool big = false;              // On the designated large-memory node.
  bool big_only = false;         // In a job of that node alone, which leaves the prime search to others.

  bool may_take(const Task& task) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WorkerInfo, host, cpu, kernel, node_class, threads,
                                                memory_bytes, slice_bytes, big, big_only)

using Fleet = std::vector<WorkerInfo>;

// How far one stage has come.
struct Meter {
  std::string stage;
  std::string unit;  // Empty if amounts mean nothing to the user.
  u64 total = 0;
  u64 done = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Meter, stage, unit, total, done)

}  // namespace pqrsa
