#include "cluster/sequel.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "engine/notices.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/kinds/kinds.h"
#include "report/status.h"
#include "run/life.h"

namespace pqrsa {

Stage stage_of(const RunView& run) {
  const Next next = run_status(run, false).next;
  if (next == Next::kDone) return Stage::kDone;
  if (next == Next::kStopped) return Stage::kStopped;
  if (kind_of(run).makes_key() && !file_exists(run.dir() / kPublicKeyFile)) {
    const std::vector<Meter> meters = survey_batches(run.dir(), KeyLayout::of(run));
    if (!meters.empty() && meters.back().done < meters.back().total) return Stage::kPrimes;
  }
  return next == Next::kBigNode ? Stage::kBigNode : Stage::kTree;
}

bool Duties::include(Stage stage) const {
  return (stage == Stage::kPrimes && primes) || (stage == Stage::kTree && tree) ||
         (stage == Stage::kBigNode && big);
}

Sequel decide(const RunView& run, const Situation& situation) {
  const Stage stage = situation.stage;
  if (is_over(stage)) return {Step::kFinish};
  if (situation.strikes >= situation.give_up_after) return {Step::kGiveUp};
  if (!situation.duties.keep_queued(stage)) return {Step::kHandOver};
  if (!situation.duties.include(stage)) {
    const std::optional<u64> wait = run_status(run, false).big_node_wait_seconds;
    return {Step::kAwaitBig, wait ? real(*wait) + 1 : situation.retry_seconds};
  }
  if (const u64 in_vain = std::max(situation.strikes, situation.idles); in_vain != 0)
    return {Step::kGoOn, backoff_seconds(situation.retry_seconds, in_vain)};
  return {Step::kGoOn, situation.blocked ? situation.retry_seconds : 0};
}

double backoff_seconds(double retry_seconds, u64 failures) {
  constexpr double kLongestSeconds = 6 * 3600;
  return std::min(kLongestSeconds, retry_seconds * std::exp2(real(failures - 1)));
}

std::optional<JobStatus> status_of_attempt(const RunView& run, const std::string& attempt) {
  for (const auto read : {read_recent_statuses, read_job_statuses}) {
    const std::vector<JobStatus> jobs = attempt.empty() ? std::vector<JobStatus>() : read(run.dir());
    const auto found = std::ranges::find(jobs.rbegin(), jobs.rend(), attempt, &JobStatus::slurm_attempt);
    if (found != jobs.rend()) return *found;
  }
  return std::nullopt;
}

std::string persist(int tries, double most_pause_seconds, const std::function<void(bool last)>& work) {
  constexpr double kLatestTrySeconds = 15;
  const double start = steady_seconds();
  for (int attempt = 1;; ++attempt) {
    const bool last = attempt >= tries || steady_seconds() - start > kLatestTrySeconds;
    try {
      work(last);
      return "";
    } catch (...) {
      const Error error = current_error();
      say(error.what());
      if (last) return error.what();
    }
    sleep_seconds(std::min(2.0 * attempt, most_pause_seconds));
  }
}

Error strand(const RunView& run, const std::string& reason, bool others) {
  if (others)
    return {Status::kRejected, reason, "other jobs go on with the run; submit it again to replace this one"};
  post_stop(run.dir(), reason);
  forget_submit_environment(run.dir());
  return {Status::kRejected, reason, "correct that, then submit the run again"};
}

}  // namespace pqrsa
