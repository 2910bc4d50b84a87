// One job's time on a run: the loop of each rank's main thread, which only passes messages and schedules.
#pragma once

#include "engine/scheduling/master.h"
#include "engine/scheduling/transport.h"
#include "engine/scheduling/worker.h"

namespace pqrsa {

// How long each rank bears with its worker.
struct Timeouts {
  double stop_grace_seconds = 20;  // A task that has not stopped shortly before then is left behind.
  double hang_seconds = 600;
};
PQRSA_RECORD(Timeouts, stop_grace_seconds, hang_seconds)

struct SessionOptions {
  fs::path run_dir;
  fs::path durable_dir;  // Empty if the run has none.
  std::string job_id;
  JobRecord first_record;  // Of the job's timings.
  Document invitation;     // The content of the order to join.
  double started = 0;      // When the process did, by the steady clock.
  Timeouts timeouts;
  MasterOptions master;
  WeighRun weigh;
};

// Rank 0: runs the master, and a worker. Removes the work folder when the run is done.
Ending lead_session(Transport& transport, const Job& job, const SessionOptions& options,
                    std::function<WorkerSetup()> set_up);

// Any other rank: runs a worker until the master releases it or invites it anew, and returns that order.
MasterMessage join_session(Transport& transport, const Timeouts& timeouts,
                           std::function<WorkerSetup()> set_up);

}  // namespace pqrsa
