// Where a step on stored integers runs, given the workers that this job has.
#pragma once

#include "engine/task.h"

namespace pqrsa {

// The part of a rank's --memory that is left for a task's arrays, after the program, MPI and HDF5.
u64 task_memory_bytes(u64 rank_memory_bytes);

struct BigNodePolicy {
  bool designated = false;
  u64 memory_bytes = 0;  // For tasks; zero if unknown.
  u64 levels = 0;        // This many top levels go there in any case.
};

class Planner {
 public:
  Planner(const Fleet& fleet, const BigNodePolicy& policy);

  const BigNodePolicy& policy() const { return policy_; }
  bool fits_ordinary_worker(u64 memory_bytes) const { return memory_bytes <= ordinary_bytes_; }

  // `reserved` asks for the large-memory node even if another would do.
  Place place(u64 memory_bytes, bool reserved) const;

 private:
  BigNodePolicy policy_;
  u64 ordinary_bytes_ = 0;
};

}  // namespace pqrsa
