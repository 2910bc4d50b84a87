// Whether Slurm would ever run a class's jobs. It is asked at the start, since the last class may not be
// needed for weeks.
#pragma once

#include "campaign/slurm/cluster_config.h"
#include "campaign/slurm/slurm.h"

namespace pqrsa {

// Throws if the class's time limit is above its partition's. Slurm takes such a job, and never starts it.
void refuse_long_jobs(const Cluster& cluster, const NodeClass& nodes);

// Throws if Slurm would refuse the script, or never start it. It queues nothing.
void require_admission(const Cluster& cluster, const NodeClass& nodes, const std::string& script);

// With these classes. One that asks for all of a node's memory gets the least that Slurm shows for its nodes.
// The job that does the top is kept to the sizes that its partition allows.
Cluster with_classes(Cluster cluster, const std::vector<NodeClass>& classes);

}  // namespace pqrsa
