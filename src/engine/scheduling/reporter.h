// Keeps a job's status file and its progress display current, and tidies up after dead jobs.
#pragma once

#include <future>

#include "engine/scheduling/job_status.h"
#include "engine/scheduling/master.h"

namespace pqrsa {

// Such as "primes: 39.5% of the run, 1m58s left; 844 of 2,048 primes, 38,100 an hour".
std::string describe_progress(const JobStatus& status);

// Progress on stderr: a bar on a terminal, sparse lines in a log.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay();

  void show(const JobStatus& status);

 private:
  bool terminal_;
  double next_line_seconds_;
};

class Reporter {
 public:
  // `identity` has the job's ID, its ranks and its start.
  Reporter(Leases& leases, RunProgress& run_progress, JobStatus identity, const MasterOptions& options,
           const Master& master);

  // Returns whether it wrote the file. Times are seconds since the job began.
  bool step(double now);
  // Says only that the job lives.
  void beat(double now);
  void finish(double now, const Ending& ending);

 private:
  void refresh(double now);
  void reckon_time_left(double now);
  void sweep(double now);
  void stamp(double now);

  fs::path run_dir_;
  JobWatch& watch_;
  RunProgress& run_progress_;
  const Master& master_;
  JobStatus status_;
  ProgressDisplay display_;
  double run_time_at_start_ = 0;
  std::string stage_;
  double stage_since_ = 0;
  u64 stage_work_ = 0;
  bool counting_ = false;  // Whether the current stage goes by its meter.
  double pace_since_ = 0, pace_share_ = 0;
  double others_rate_ = 0;  // Of the jobs that were alive at the last sweep.
  double next_display_ = 0, next_beat_ = 0, next_sweep_ = 0;
  std::future<std::optional<u64>> disk_bytes_;
};

}  // namespace pqrsa
