#include "huge/planner.h"

#include <algorithm>

namespace pqrsa {

u64 task_memory_bytes(u64 rank_memory_bytes) {
  constexpr u64 kOverheadBytes = 48 * kMiB;
  return rank_memory_bytes - std::min(rank_memory_bytes / 4, kOverheadBytes);
}

Planner::Planner(const Fleet& fleet, const BigNodePolicy& policy) : policy_(policy) {
  u64 big_bytes = 0;
  for (const WorkerInfo& worker : fleet) {
    u64& largest = worker.big ? big_bytes : ordinary_bytes_;
    largest = std::max(largest, worker.memory_bytes);
  }
  if (big_bytes != 0) policy_.memory_bytes = big_bytes;
  if (ordinary_bytes_ == 0) ordinary_bytes_ = big_bytes;
}

Place Planner::place(u64 memory_bytes, bool reserved) const {
  return reserved || (policy_.designated && !fits_ordinary_worker(memory_bytes)) ? Place::kBigNode
                                                                                 : Place::kAnywhere;
}

}  // namespace pqrsa
