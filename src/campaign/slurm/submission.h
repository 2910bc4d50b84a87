// `pqrsa submit` and `pqrsa stop`: the start and the end of a campaign.
#pragma once

#include <map>

#include "campaign/slurm/campaign.h"
#include "campaign/slurm/cluster_config.h"
#include "campaign/slurm/slurm.h"

namespace pqrsa {

// Whether Slurm would ever run a class's jobs. It is asked at the start, since the last class may not be
// needed for weeks.

// Throws if the class's time limit is above its partition's. Slurm takes such a job, and never starts it.
void refuse_long_jobs(const Cluster& cluster, const NodeClass& nodes);

// Throws if Slurm would refuse the script, or never start it. It queues nothing.
void require_admission(const Cluster& cluster, const NodeClass& nodes, const std::string& script);

// With these classes. One that asks for all of a node's memory gets the least that Slurm shows for its nodes.
// The job that does the top is kept to the sizes that its partition allows.
Cluster with_classes(Cluster cluster, const std::vector<NodeClass>& classes);

// Submitting and stopping.

struct Submission {
  Cluster cluster;                           // With the classes of Cluster::job_classes.
  fs::path run_dir, durable_dir;             // Absolute.
  std::map<std::string, std::string> flags;  // For every job, with their values.
  bool has_primes = false;                   // To find, if the run is new.
  fs::path config;
  double max_seconds = 0;  // Of each job's ranks, if the user gives a limit.
  double search_core_hours = 0, tree_core_hours = 0, earlier_core_hours = 0;  // As a Campaign has them.
};

// The scripts and the first sbatch commands. It writes nothing, and the run need not exist.
std::string preview(const Submission& submission);
// Throws if Slurm would not run some class's jobs, or cannot be asked. It queues nothing.
void require_admission(const Submission& submission);
// Starts the campaign, or gives a running one this description and fills its empty places.
std::string submit(const Submission& submission);

// Ends the run's jobs, those in the queue too, and returns once they have saved their work.
std::string stop_run(const RunView& run);

}  // namespace pqrsa
