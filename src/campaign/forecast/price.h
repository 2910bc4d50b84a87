// The price of a graph: the time that its tasks take, the bytes that they move, and the most that they hold.
#pragma once

#include <map>

#include "campaign/forecast/cost_model.h"
#include "engine/scheduling/run_progress.h"

namespace pqrsa {

// On disk, beyond what was there at the start.
struct DiskUsage {
  double bytes = 0, files = 0;

  DiskUsage operator+(const DiskUsage& other) const { return {bytes + other.bytes, files + other.files}; }
  DiskUsage operator-() const { return {-bytes, -files}; }
};

struct StagePrice {
  std::string stage;
  Timing timing;
  double moved_bytes = 0, written_bytes = 0;
  u64 memory_bytes = 0;  // Of the largest task.
  DiskUsage peak;        // While its tasks run.

  Time time() const { return timing.busy + timing.slack; }
};

struct Price {
  std::vector<StagePrice> stages;  // In the order in which they begin.
  DiskUsage peak, left;
  bool needs_big_node = false;
  double exchange_seconds = 0;         // Of the longest exchange, whose tiles no checkpoint saves.
  std::optional<double> loss_seconds;  // The work that a kill can lose, if ranks hold integers.

  // For each node that it needs and does not make, by that node's number: its peak until that one exists.
  std::map<u64, DiskUsage> peak_without;

  StagePrice total() const;
};

// Of the integers that ranks may hold, the share that they do, and of that, the share on their disks.
struct HeldShares {
  double held = 0, spilled = 0;
};

// The time is Graham's bound for a greedy scheduler: all the work spread evenly, plus the slack along the
// longest chain. The peak takes all steps that could run side by side to be at their own peaks together.
// It counts held integers as files, which they become when jobs keep dying. Nodes without a recipe are taken
// to exist.
Price price_of(const Node& goal, const CostModel& model, u64 segment_limbs,
               const HeldShares& held_shares = {});

// Prices a job's outline, if it has one, on one typical rank with as many threads as the fleet's.
ProgressWeights progress_weights(const std::function<Node(const Fleet&)>& outline, u64 prime_bits,
                                 const Fleet& fleet);

}  // namespace pqrsa
