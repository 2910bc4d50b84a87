// The memory, disk and files that a job needs on a cluster, and whether it has them. No timing goes into
// this.
#pragma once

#include "cluster/description.h"
#include "jobs/key_layout.h"
#include "jobs/scratch.h"

namespace pqrsa {

enum class Work { kKeygen, kPublic, kPrivate };

struct Proposal {
  Work work = Work::kKeygen;
  KeyParams params;
  Settings settings;
  Cluster cluster;

  // Of a rank of this class.
  RankMemory memory(const NodeClass& nodes) const;
  u64 threads(const NodeClass& nodes) const;
  u64 task_bytes(const NodeClass& nodes) const;
  // The least and the most of that among the classes that multiply. Zero if one does not give its memory.
  std::pair<u64, u64> tree_task_bytes() const;
  u64 big_task_bytes() const;
  ScratchNeed scratch_need() const;
};

struct Footprint {
  u64 memory_bytes = 0, scratch_bytes = 0, files = 0;
};

// At the job's peak. Throws, with what to change, if the cluster cannot hold it.
Footprint require_fit(const Proposal& proposal);

}  // namespace pqrsa
