// How long tasks take on a described cluster. It assumes that every node is there all the time, and that a
// task computes while it fetches tiles, but not while it moves anything else.
#pragma once

#include <set>

#include "campaign/forecast/proposal.h"
#include "campaign/forecast/rates.h"
#include "engine/scheduling/task.h"

namespace pqrsa {

// What a task reads of stored integers, as both the forecast and the simulation count it.
std::set<std::string> operands_read(const Task& task);
// Of all those together. The rest of what it reads is files in any case.
double operand_bytes(const Task& task);
// Whether the task's result is a keystream, which its readers compute.
bool is_keystream(const Task& task);

struct Time {
  double seconds = 0;       // On the clock.
  double core_seconds = 0;  // Of the nodes that are held meanwhile, working or waiting.

  Time operator+(const Time& other) const {
    return {seconds + other.seconds, core_seconds + other.core_seconds};
  }
};

// What like tasks take if all nodes share them evenly, and what they take beyond that, since they cannot.
struct Timing {
  Time busy, slack;
};

// In bytes a second.
struct Links {
  double filesystem = INFINITY, node_filesystem = INFINITY;
  double network = INFINITY, local = INFINITY;  // Of one node.
  double wire = INFINITY;                       // Of one rank's thread for MPI.
};

// What one task takes on its rank, apart from moving bytes.
struct TaskTime {
  double arithmetic = 0, latency = 0;
  double opening = 0;      // Of the arithmetic, what is done to parcels as they come.
  double ahead = 0;        // The share of its parcels that can come during the rest.
  double wire_factor = 1;  // On the time of a thread for MPI, for the number of those.

  // The arithmetic that is done during a fetch of that many seconds.
  double hidden_by(double seconds) const {
    return std::min({seconds, arithmetic, opening + ahead * seconds});
  }
};

// Where tasks find their operands and leave their results, as shares of the bytes.
struct Tiers {
  double held_reads = 0, keystream_reads = 0, held_writes = 0;
  double spilled = 0;  // Of what ranks hold.

  // On the shared filesystem.
  double read_bytes(const Task& task) const;
  double written_bytes(const Task& task) const;
};

class CostModel {
 public:
  // One set of rates for each class. With none, nothing takes any time.
  CostModel(const Proposal& proposal, const std::vector<Rates>& rates);

  // The bytes of a large product that a rank of this class makes in a second. Zero without rates.
  double product_speed(const NodeClass& nodes) const { return of(nodes).product_speed; }
  u64 searching_nodes(const NodeClass& nodes) const { return of(nodes).searching_nodes; }
  u64 ranks() const { return std::max(primes_.ranks, leaves_.ranks) + big_.ranks; }
  // Of all the nodes that multiply, to the filesystem.
  double bytes_per_second() const { return bandwidth(real(leaves_.nodes)); }
  Links links() const;

  // What it rests on, in sentences.
  std::vector<std::string> assumptions() const;

  // Of `count` tasks like the first, but for the last.
  Timing timing(const Task& first, const Task& last, u64 count, const Tiers& tiers) const;
  TaskTime time_of(const Task& task, const NodeClass& nodes) const;

 private:
  struct OfClass {
    double product_factor = 1, prime_factor = 1;  // A core's speed, against that of rates_.
    double product_speed = 0;
    u64 searching_nodes = 0;
  };
  struct Speed {
    double bytes = 0;  // In a second.
    const char* source = "";
  };
  struct Pool {
    u64 nodes = 0, ranks = 0;
    double threads = 0;
    double cores = 0, power = 0;  // The second is in cores like that of rates_.
  };

  const OfClass& of(const NodeClass& nodes) const {
    return classes_.at(&nodes - proposal_.cluster.classes.data());
  }
  TaskTime time_of(const Task& task, double threads, double power, double held_share) const;
  double bandwidth(double nodes) const;
  double core_seconds(const Task& task, double threads) const;
  double search_seconds(const NodeClass& nodes, const Rates& rates) const;

  const Proposal& proposal_;
  std::optional<Rates> rates_;        // Of a core of the top's class.
  Pool primes_, leaves_, top_, big_;  // The leaves have the top's job and its helpers.
  Speed disk_, network_, local_;      // Of one node of that class.
  Speed wire_;                        // Of one rank's thread for MPI, as far as its CPU goes.
  double prime_seconds_ = 0;
  std::vector<OfClass> classes_;
};

}  // namespace pqrsa
