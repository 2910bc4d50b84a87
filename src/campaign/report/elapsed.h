// Shares out the time on the clock among tasks that ran side by side. Each moment goes to the tasks that were
// running, in proportion to their threads, and so do the cores that jobs held then. So the shares add up to
// the time during which any task ran, and no wait in the queue is among them.
#pragma once

#include <vector>

namespace pqrsa {

struct CoreSpan {
  double start = 0, end = 0, cores = 0;
};

class Elapsed {
 public:
  Elapsed(const std::vector<CoreSpan>& tasks, const std::vector<CoreSpan>& jobs);

  struct Share {
    double seconds = 0, held_core_seconds = 0;
  };
  // For one of the tasks.
  Share share_of(const CoreSpan& task) const;

  // During which any job ran.
  double job_seconds() const { return job_seconds_; }

 private:
  struct Mark {
    double time = 0;
    Share so_far;  // Of a thread that was at work whenever any was.
  };
  std::vector<Mark> marks_;
  double job_seconds_ = 0;
};

}  // namespace pqrsa
