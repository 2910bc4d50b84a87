// What to do for a run, given what a job or `submit` has seen. It is one pure function, for submitted jobs
// and the templates alike. hook_loop.h looks and acts.
#pragma once

#include <cmath>

#include "campaign/slurm/campaign.h"
#include "engine/scheduling/job_status.h"

namespace pqrsa {

// The places of the templates. The last is a keygen.sbatch that waits for the large-memory node.
constexpr const char* kKeygenPlace = "keygen";
constexpr const char* kBigmemPlace = "bigmem";
constexpr const char* kFallbackPlace = "fallback";

// Of a job that cannot even keep count of its failures.
constexpr u64 kMostBlindRestarts = 100;

// Who asks, and when.
struct Hook {
  // `submit` first replaces the jobs that hold old scripts, and then fills the places. A job asks before its
  // ranks run, and after.
  enum Moment { kReplace, kFill, kBegin, kEnd };
  Moment moment = kFill;
  bool of_template = false;

  std::string place, id, cluster, attempt;  // The last is as slurm_attempt() gives it.
  u64 restarts = 0, nodes = 1;
  double usable_seconds = INFINITY;
  bool follows = false;  // A job has queued this template, and not the user.

  Status ranks = Status::kDone;
  bool warned = false, cancelled = false;  // By SIGUSR1, and by SIGTERM.
  bool dismissed = false;                  // By scancel, which a requeue must not undo.

  bool is_job() const { return moment == kBegin || moment == kEnd; }
};

enum class Verb {
  kLook,            // At the queue. Nothing asks for it, but it can fail.
  kSubmit,          // One sbatch for `places`. They begin after `jobs`, and after `seconds`.
  kCancel,          // `jobs`
  kRelease,         // `jobs`
  kPostpone,        // `jobs` begin no sooner than `seconds`, and on no barred node.
  kRequeue,         // This job, to begin after `seconds`.
  kMail,            // Slurm writes that the run is done when this job ends.
  kSubmitDeferred,  // The commands that wait for this run.
  kRecord,          // `edit` changes the account of the one place.
  kStopRun,         // For the reason in `error`.
  kRunRanks,        // For `seconds`.
  kSay,             // `error`
  kExit,            // With `error`, which has no message if there is nothing to say.
};

struct Action {
  Verb verb;
  Words places;
  std::vector<QueuedJob> jobs;
  double seconds = 0;
  bool held = false, array = false;
  bool stands_in = false;  // The ranks do the other template's work.
  std::function<void(SlotUsage&)> edit;
  std::optional<Error> error;

  // Actions with the same key fail together: an sbatch stands for its whole class of nodes.
  std::pair<Verb, std::string> key() const;
};

struct Observation {
  RunStage stage = RunStage::kTree;
  std::optional<u64> big_node_wait_seconds;
  double unix_seconds = 0;
  bool has_barred_nodes = false, mailed = false, has_deferred = false;
  bool others_alive = false;  // By their status files. Only a template asks.
  bool makes_key = false;
  u64 key_bytes = 0, primes = 0, leading_primes = 0;  // Of a search under a cap.

  PlaceAccounts accounts;
  std::map<std::string, JobStatus>
      endings;                  // By place, of the jobs that have ended and are not accounted for.
  std::vector<QueuedJob> jobs;  // The run's.

  // What has been tried in vain, with the reason. It is not asked for again.
  std::map<std::pair<Verb, std::string>, std::string> failures;
};

// In order, each on the assumption that those before it succeed. If one fails, look and ask again.
std::vector<Action> next_actions(const Campaign& campaign, const Hook& own, const Observation& seen);

// Why none of these jobs will ever run by itself, if that is so. No job was there to stop such a run.
std::optional<std::string> stall_reason(const std::vector<QueuedJob>& jobs, const PlaceAccounts& accounts);

}  // namespace pqrsa
