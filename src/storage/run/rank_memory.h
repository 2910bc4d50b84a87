// How a rank's --memory is shared out: to the program, to its threads, and to the arrays of a task.
#pragma once

#include "base/types.h"

namespace pqrsa {

struct RankMemory {
  u64 bytes = 0;
  u64 wanted_threads = 1;
  u64 mpi_bytes = 0;    // What MPI takes.
  u64 block_bytes = 0;  // Of shards.

  // Those that there is room for.
  u64 threads() const;
  // What is left for arrays. Zero if the budget is refused.
  u64 task_bytes() const;
  // The least budget, in whole MiB, that leaves that much.
  u64 least_bytes_for(u64 array_bytes) const;
  u64 least_bytes_for_all_threads() const;
};

// For a rank whose threads are not known: a budget that leaves that much however many it has.
u64 ample_rank_bytes(u64 array_bytes);

}  // namespace pqrsa
