#include "campaign/slurm/hook_loop.h"

#include <algorithm>

namespace pqrsa {
namespace {

// A busy controller fails commands now and then. The tries fit in the minute that a job keeps for its end.
constexpr u64 kTriesOfVerb = 3;
constexpr double kLatestTrySeconds = 15;
// It may also act on a request after its sender has given up.
constexpr double kLateJobSeconds = 3;

class HookLoop {
 public:
  HookLoop(HookBackend& site, const Campaign& campaign, const Hook& own)
      : site_(site), campaign_(campaign), own_(own) {}

  HookResult run() {
    while (const std::optional<double> seconds = look_and_act()) site_.pause(*seconds);
    return result_;
  }

 private:
  // Returns the pause before the next look, unless all is done.
  std::optional<double> look_and_act() {
    const std::shared_ptr<void> lock = site_.lock();
    Observation seen = site_.look();
    Action action{Verb::kLook};
    double start = site_.now();
    try {
      if (!failures_.contains(action.key())) seen.jobs = site_.queue();
    } catch (const std::exception&) {
      return after_failure(action, seen, start);
    }
    complete(seen);
    for (Action& next : next_actions(campaign_, own_, seen)) {
      action = std::move(next);
      start = site_.now();
      try {
        perform(action, seen);
      } catch (const std::exception&) {
        return after_failure(action, seen, start);
      }
    }
    return std::nullopt;
  }

  void complete(Observation& seen) {
    seen.failures = failures_;
    const auto add_ending = [&](const std::string& place, const std::string& attempt) {
      if (std::optional<JobStatus> job = site_.status_of(attempt))
        seen.endings.emplace(place, std::move(*job));
    };
    if (own_.moment == Hook::kEnd) add_ending(own_.place, own_.attempt);
    for (const auto& [place, account] : seen.accounts) {
      const auto works = [&, &name = place, &kept = account](const QueuedJob& job) {
        return job.state == JobState::kRunning && job.place == name && job.id != own_.id &&
               job.id != kept.ended && job.id != kept.requeued;
      };
      if (own_.moment == Hook::kBegin && !account.attempt.empty() && account.attempt != own_.attempt &&
          std::ranges::none_of(seen.jobs, works))
        add_ending(place, account.attempt);
    }
    if (own_.is_job()) return;
    // A look also finds the jobs of an sbatch that timed out.
    if (!first_jobs_) first_jobs_ = seen.jobs;
    result_.queued = result_.held = 0;
    for (const QueuedJob& job : seen.jobs) {
      if (std::ranges::count(*first_jobs_, job.id, &QueuedJob::id) == 0)
        ++(job.is_held() ? result_.held : result_.queued);
    }
  }

  void perform(const Action& action, const Observation& seen) {
    if (action.verb == Verb::kRunRanks) {
      result_.ranks = action;
    } else if (action.verb == Verb::kExit) {
      result_.error = action.error;
    } else {
      site_.perform(action, seen);
      if (action.verb == Verb::kSubmit) (action.held ? result_.held : result_.queued) += action.places.size();
    }
  }

  double after_failure(const Action& action, const Observation& seen, double start) {
    const Error error = current_error();
    if (own_.is_job()) site_.perform({.verb = Verb::kSay, .error = error}, seen);
    const bool submits = action.verb == Verb::kSubmit;
    if (submits && is_silence(error.what())) site_.pause(kLateJobSeconds);
    auto& [count, since] = tries_.try_emplace(action.verb, 0, start).first->second;
    // A cancelled job has only seconds, and a node that was refused before is likely to be refused again.
    const auto own = seen.accounts.find(own_.place);
    const bool hurried =
        (own_.cancelled && action.verb != Verb::kRequeue) ||
        (submits && own_.moment == Hook::kBegin && own != seen.accounts.end() && own->second.refused);
    if (++count < kTriesOfVerb && site_.now() - since < kLatestTrySeconds && !hurried)
      return std::min(2 * real(count), campaign_.retry_seconds);
    failures_.emplace(action.key(), error.what());
    return 0;
  }

  HookBackend& site_;
  const Campaign& campaign_;
  const Hook& own_;
  std::map<Verb, std::pair<u64, double>> tries_;  // How many have failed, and when the first began.
  std::map<std::pair<Verb, std::string>, std::string> failures_;
  std::optional<std::vector<QueuedJob>> first_jobs_;
  HookResult result_;
};

}  // namespace

HookResult run_hook(HookBackend& site, const Campaign& campaign, const Hook& own) {
  // Its successor stands, unless the user has cancelled that too, and accounts for it. Many jobs may be
  // preempted at once, so they do not wait for the lock.
  if (own.cancelled && !own.of_template && site.look().accounts[own.place].awaited) return {};
  return HookLoop(site, campaign, own).run();
}

}  // namespace pqrsa
