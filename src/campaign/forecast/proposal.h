// A job that is proposed for a described cluster, and the graph that it would have there.
#pragma once

#include "campaign/slurm/cluster_config.h"
#include "engine/integers/graph.h"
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
  bool signs = false;         // Its private work is a signature.
  std::map<std::pair<JobWork, std::string>, double> corrections;  // Factors on the times of stages.

  // Of a rank of this class.
  RankMemory memory(const NodeClass& nodes) const;
  u64 threads(const NodeClass& nodes) const;
  u64 task_bytes(const NodeClass& nodes) const { return memory(nodes).task_bytes(); }
  u64 big_task_bytes() const;

  // As a rank of this class reports itself, if it makes large products at that speed. Zero is unknown.
  WorkerInfo worker(const NodeClass& nodes, double bytes_per_second) const;
  // Those of a job of this class.
  Settings job_settings(const NodeClass& nodes) const;
  BigNodePolicy big_node_policy() const;
  KeyLayout layout() const;
  u64 segment_limbs() const { return ceil_div(settings.segment_bytes, kLimbBytes); }
  double visibility_seconds() const;
  // As `plan --job` takes it.
  const char* job_name() const;

  ScratchNeed scratch_need() const;
  // The least budget: that of a checkpoint if the top's ranks can hold the integers, that of an exchange if
  // they can hold the tiles, or else that of files.
  u64 least_scratch_bytes() const;

  // These are of the job that does the top, at its largest. Its ranks have set aside their shares.
  Fleet planned_fleet(double bytes_per_second = 0) const;
  // Throws if the budget is too small, or the time limit too short for it.
  Graph graph(double bytes_per_second = 0) const;
  Node goal(const Graph& graph) const;
};

}  // namespace pqrsa
