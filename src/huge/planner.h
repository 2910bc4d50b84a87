// Where a step on stored integers runs, given the workers that this job has.
#pragma once

#include "engine/task.h"
#include "run/settings.h"

namespace pqrsa {

// The memory of the largest product that a rank can read, multiply and write in that time: an estimate.
u64 time_slice_bytes(double seconds, double product_bytes_per_second);

struct BigNodePolicy {
  bool designated = false;
  u64 memory_bytes = 0;  // For tasks; zero if unknown.
  u64 levels = 0;        // This many top levels go there in any case.
  double wait_seconds = 0;
};
BigNodePolicy big_node_policy(const Settings& settings);

struct ScratchPolicy {
  u64 product_bytes =
      UINT64_MAX;  // For the products under way, with their results and without their operands.
  u64 segment_limbs = 0;

  bool bounded() const { return product_bytes != UINT64_MAX; }
};

class Planner {
 public:
  Planner(const Fleet& fleet, const BigNodePolicy& policy, fs::path run_dir,
          const ScratchPolicy& scratch = {});

  const BigNodePolicy& policy() const { return policy_; }
  const fs::path& run_dir() const { return run_dir_; }
  const ScratchPolicy& scratch() const { return scratch_; }
  // For steps within one that has the scratch budget to itself.
  Planner unbounded() const;

  // Within both the memory and the time slice of one.
  bool fits_ordinary_worker(u64 memory_bytes) const { return memory_bytes <= ordinary_bytes_; }

  // Sets the place of a task that holds a whole product in memory, or returns false if it must become tiles.
  // `reserved` asks for the large-memory node even if another would do. Ask only once the task's inputs
  // exist, since this may start the wait for that node. A product that is `tiled` already does not wait.
  bool place(Task& task, bool reserved, bool tiled) const;

  u64 workers() const { return workers_; }
  bool big_node_alone() const { return big_node_alone_; }

  // The sizes of tile to try for a product that would take `whole_bytes` in memory: first one that every
  // worker can take and that gives each some, last the most that any can.
  std::vector<u64> tile_budgets(u64 whole_bytes) const;

 private:
  double end_of_wait() const;

  BigNodePolicy policy_;
  ScratchPolicy scratch_;
  fs::path run_dir_;
  u64 workers_;
  bool big_present_ = false, big_node_alone_ = false;
  u64 ordinary_bytes_ = 0;
  u64 shared_tile_bytes_ = UINT64_MAX;
  u64 most_memory_bytes_ = 0;
};

}  // namespace pqrsa
