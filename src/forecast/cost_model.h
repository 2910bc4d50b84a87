// How long tasks take on a described cluster. It assumes that every node is there all the time, and that a
// task does not compute while it reads, writes or fetches.
#pragma once

#include "forecast/proposal.h"
#include "forecast/rates.h"

namespace pqrsa {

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

class CostModel {
 public:
  // One set of rates for each class. With none, nothing takes any time.
  CostModel(const Proposal& proposal, const std::vector<Rates>& rates);

  // The memory of the largest product that a rank of the top's job finishes in its time slice.
  u64 slice_bytes() const { return slice_bytes_; }
  u64 ranks() const { return std::max(primes_.ranks, leaves_.ranks) + big_.ranks; }
  // Of all the nodes that multiply, to the filesystem.
  double bytes_per_second() const { return bandwidth(real(leaves_.nodes)); }

  // What it rests on, in sentences.
  std::vector<std::string> assumptions() const;

  // Of `count` tasks like the first, but for the last.
  Timing timing(const Task& first, const Task& last, u64 count) const;

 private:
  struct Speed {
    double bytes = 0;  // In a second.
    const char* source = "";
  };
  struct Pool {
    u64 nodes = 0, ranks = 0;
    double threads = 0;
    double cores = 0, power = 0;  // The second is in cores like that of rates_.
  };

  double bandwidth(double nodes) const;
  double core_seconds(const Task& task, double threads) const;
  double search_seconds(const NodeClass& nodes, const Rates& rates) const;

  const Proposal& proposal_;
  std::optional<Rates> rates_;        // Of a core of the top's class.
  Pool primes_, leaves_, top_, big_;  // The leaves have the top's job and its helpers.
  Speed disk_, network_, local_;      // Of one node of that class.
  Speed wire_;                        // Of one rank's thread for MPI, as far as its CPU goes.
  double prime_seconds_ = 0;
  u64 slice_bytes_ = UINT64_MAX;
};

}  // namespace pqrsa
