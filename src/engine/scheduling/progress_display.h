// Progress on stderr: a bar on a terminal, sparse lines in a log.
#pragma once

#include "engine/scheduling/job_status.h"

namespace pqrsa {

// Such as "primes: 39.5% of the run, 1m58s left; 844 of 2,048 primes, 38,100 an hour".
std::string describe_progress(const JobStatus& status);

class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay();

  void show(const JobStatus& status);

 private:
  bool terminal_;
  double next_line_seconds_;
};

}  // namespace pqrsa
