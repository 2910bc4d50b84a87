// What follows a job. The rule is the same for submitted jobs and for the templates. They differ in their
// patience, and in how they ask Slurm for the next job.
#pragma once

#include <functional>
#include <optional>

#include "engine/job_status.h"
#include "run/view.h"

namespace pqrsa {

enum class Stage { kPrimes, kTree, kBigNode, kStopped, kDone };

Stage stage_of(const RunView& run);
inline bool is_over(Stage stage) { return stage == Stage::kStopped || stage == Stage::kDone; }

// The stages that a job's nodes work on.
struct Duties {
  bool primes = false, tree = false, big = false;

  bool include(Stage stage) const;
  // Ordinary jobs stay queued while the run waits for the large-memory node, in case it never comes.
  bool keep_queued(Stage stage) const { return include(stage) || (stage == Stage::kBigNode && tree); }
};

struct Situation {
  Stage stage;
  Duties duties;
  u64 strikes = 0;  // Jobs in a row, with this one, that made no progress.
  u64 give_up_after = 1;
  double retry_seconds = 0;
  u64 idles = 0;         // Jobs in a row, with this one, that left because others held all the work.
  bool blocked = false;  // The disk was full, or other jobs held the last core-hours.
};

enum class Step {
  kFinish,    // Nothing follows.
  kGiveUp,    // No job like this one follows.
  kHandOver,  // Other nodes go on.
  kAwaitBig,  // The large-memory node goes on, and a job like this one if that node has not come in time.
  kGoOn,      // A job like this one follows.
};

struct Sequel {
  Step step = Step::kFinish;
  double delay_seconds = 0;  // Before a job like this one.
};

Sequel decide(const RunView& run, const Situation& situation);

// `retry_seconds`, doubled for each failure after the first, up to six hours.
double backoff_seconds(double retry_seconds, u64 failures);

// What the ranks of a Slurm job last said. `attempt` is as slurm_attempt() gives it.
std::optional<JobStatus> status_of_attempt(const RunView& run, const std::string& attempt);

// A busy controller fails commands now and then, so this repeats `work` while it throws, and returns the last
// failure, or nothing. `work` is told when it gets no further try. The tries fit in the minute that a job
// keeps for its end.
std::string persist(int tries, double most_pause_seconds, const std::function<void(bool last)>& work);
constexpr int kSlurmTries = 3;
constexpr double kJobSbatchSeconds = 20;

// For a job that can have no successor. It stops the run, unless `others` go on with it. The job should
// then fail with the error, so that Slurm sends its mail.
Error strand(const RunView& run, const std::string& reason, bool others);

}  // namespace pqrsa
