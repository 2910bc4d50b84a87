// A job that is proposed for a described cluster, and the graph that it would have there.
#pragma once

#include "cluster/description.h"
#include "huge/graph.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/scratch.h"

namespace pqrsa {

enum class JobWork { kKeygen, kPublic, kPrivate };

struct Proposal {
  JobWork work = JobWork::kKeygen;
  KeyParams params;
  Settings settings;
  Cluster cluster;
  u64 modulus_bits = 0;       // Zero for as many as such a key is expected to have.
  bool uses_big_node = true;  // If the cluster has one.

  // Of a rank of this class.
  RankMemory memory(const NodeClass& nodes) const;
  u64 threads(const NodeClass& nodes) const;
  u64 task_bytes(const NodeClass& nodes) const { return memory(nodes).task_bytes(); }
  u64 big_task_bytes() const;

  ScratchNeed scratch_need() const;
  // The least budget: that of an exchange if the top's ranks can hold its tiles, or else that of files.
  u64 least_scratch_bytes() const;
  // Throws if the budget is too small.
  ScratchPolicy scratch() const;

  // As the job that does the top has it at its largest, if its ranks finish products of `slice_bytes` in
  // their time slice.
  Graph graph(u64 slice_bytes) const;
  Node goal(const Graph& graph) const;
};

}  // namespace pqrsa
