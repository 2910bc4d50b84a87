#include "cluster/tending.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/machine.h"
#include "base/units.h"
#include "cluster/accounts.h"
#include "engine/notices.h"
#include "jobs/kinds/kinds.h"
#include "run/durable.h"

namespace pqrsa {
namespace {

// Of a job that cannot even keep count of its failures.
constexpr u64 kMostBlindRestarts = 100;

RunView restored_run(const Campaign& campaign, const fs::path& folder) {
  if (link_to_durable(campaign.run, folder.parent_path())) say(campaign.run + " was purged, and is restored");
  return RunView::open(campaign.run);
}

class Tending {
 public:
  Tending(fs::path folder, std::string place)
      : folder_(std::move(folder)),
        place_(std::move(place)),
        campaign_(Campaign::read(folder_)),
        run_(restored_run(campaign_, folder_)),
        own_(clusters_of(run_)),
        nodes_(campaign_.class_of(place_)) {}

  Words begin() {
    const double usable = std::min(own_.usable_seconds(nodes_ != nullptr ? nodes_->limit_seconds : 0),
                                   campaign_.max_seconds > 0 ? campaign_.max_seconds : INFINITY);
    std::optional<Words> flags;
    const std::string failure = with_queue(kSlurmTries, [&](Queue& queue, bool last) {
      flags.reset();
      Ledger ledger = Ledger::read(folder_, place_);
      // An sbatch that seemed to fail may have queued a second job for the place, too late to be seen.
      if (!ledger.attempt.empty() && ledger.attempt != slurm_attempt() && queue.is_running(place_)) return;
      if (ledger.attempt != slurm_attempt()) accounts_.settle(ledger, place_, std::nullopt, false);
      ledger.begin(queue.has_pending(place_));
      ledger.write(folder_, place_);
      Situation situation = situation_of(ledger);
      if (!is_wanted(place_, situation.stage) || ledger.strikes >= campaign_.give_up_after)
        return follow(queue, situation, last);
      const u64 cores =
          nodes_->range_nodes != 0 ? nodes_->cores / nodes_->range_nodes * OwnJob::nodes() : nodes_->cores;
      const Accounts::Grant grant = accounts_.grant(queue, cores, usable);
      if (grant.spent) {
        give_up(
            fmt::format("the cap of {} core-hours is spent; raise max_core_hours and submit again, or see "
                        "keygen --from",
                        format_count(campaign_.max_core_hours)));
      }
      if (grant.seconds == 0) {
        situation = situation_of(ledger);
        situation.blocked = true;
        return follow(queue, situation, last);
      }
      ledger.open_account(slurm_attempt(), grant.seconds, cores);
      ledger.write(folder_, place_);
      flags = flags_for(grant.seconds);
      // If the site leaves room for only one more job, the large-memory node's comes first.
      if (situation.stage == Stage::kBigNode) queue.fill(situation.stage, place_, false);
      queue.add_successor(place_);
      queue.fill(situation.stage, place_, false);
      insist(queue, last || ledger.refused);
    });
    if (flags) return *flags;  // Even without a successor: the job looks at the queue again when it ends.
    conclude(failure, false);
    throw Error(Status::kStopped, "the run has no work for this job");
  }

  void end(Status ranks, bool cancelled) {
    cancelled = cancelled || own_.is_cancelled();
    const std::optional<JobStatus> job = status_of_attempt(run_, slurm_attempt());
    Ledger ledger = Ledger::read(folder_, place_);
    accounts_.settle(ledger, place_, cancelled ? std::nullopt : std::optional(ranks), true);
    persist(1, 0, [&](bool) { ledger.write(folder_, place_); });
    if (cancelled && ledger.awaited) return;  // Its successor stands, unless the user has cancelled that too.
    if (job && job->status == Status::kRejected && !kind_of(run_).makes_key()) give_up(job->error);
    dismissed_ = cancelled && own_.is_dismissed();

    const std::string failure = with_queue(cancelled ? 1 : kSlurmTries, [&](Queue& queue, bool last) {
      Situation situation = situation_of(ledger);
      situation.blocked = job && job->status == Status::kStorage;
      // This job may have opened the way for those that found nothing to do.
      if (situation.stage == Stage::kTree && job && job->records != 0 && !job->idle) wake_others(queue);
      follow(queue, situation, last);
    });
    conclude(failure, Ledger::read(folder_, place_).awaited);
  }

 private:
  // Each try looks at the queue afresh, since an sbatch that seemed to fail may have queued its job.
  std::string with_queue(int tries, const std::function<void(Queue&, bool last)>& work) {
    return persist(tries, campaign_.retry_seconds, [&](bool last) {
      const CampaignLock lock(folder_);
      Queue queue(campaign_, folder_, run_, &own_);
      work(queue, last);
    });
  }

  // Has with_queue try again if an sbatch was refused.
  static void insist(const Queue& queue, bool last) {
    if (queue.refusal().empty()) return;
    if (!last) throw Error(Status::kUsage, queue.refusal());
    say(queue.refusal());
  }

  Situation situation_of(const Ledger& ledger) const {
    return {stage_of(run_),          campaign_.duties_of(place_), ledger.strikes,
            campaign_.give_up_after, campaign_.retry_seconds,     ledger.idles};
  }

  // A job that has got the large-memory node looks for itself, since its forerunner may have been killed at
  // work. So that node's own successor stays while it works.
  bool is_wanted(const std::string& place, Stage stage) const {
    const Duties duties = campaign_.duties_of(place);
    return duties.keep_queued(stage) || (stage == Stage::kTree && duties.big);
  }

  Words flags_for(double seconds) const {
    Words flags;
    if (std::isfinite(seconds)) flags.push_back(fmt::format("--max-time={:.3f}s", seconds));
    // These must leave the top to its own job.
    if (nodes_->helper || (nodes_->primes && !nodes_->tree)) flags.emplace_back("--primes-only");
    return flags;
  }

  void follow(Queue& queue, const Situation& situation, bool last) {
    const Stage stage = situation.stage;
    const Sequel sequel = decide(run_, situation);
    const bool stays = sequel.step == Step::kGoOn || sequel.step == Step::kAwaitBig;
    queue.withdraw([&](const std::string& place, JobState) {
      return place == place_ ? !stays : !is_wanted(place, stage);
    });
    if (stage == Stage::kDone) announce_success();
    if (sequel.step == Step::kFinish) return queue.withdraw_reserve();
    stays ? stay(queue, situation, sequel.delay_seconds, last)
          : leave(queue, stage, sequel.step == Step::kGiveUp, last);
  }

  // Slurm mails about jobs, and a run has many. So only the first to see it done asks for that.
  void announce_success() const {
    if (!campaign_.mails || file_exists(folder_ / kMailedFile)) return;
    persist(kSlurmTries, campaign_.retry_seconds, [&](bool) {
      own_.mail_at_end(job_name(run_.manifest().id, run_.manifest().job + "-is-done"));
      publish_text(folder_ / kMailedFile, own_.id() + "\n", Access::kUmask);
    });
  }

  void stay(Queue& queue, const Situation& situation, double seconds, bool last) {
    queue.add_successor(place_);
    queue.fill(situation.stage, place_, false);
    insist(queue, last);
    // The next job asks again for the large-memory node.
    if (!queue.refusal().empty() && !nodes_->duties().include(situation.stage) &&
        !queue.has_others(situation.stage))
      seconds = std::min(seconds, campaign_.retry_seconds);
    Ledger::change(folder_, place_,
                   [&](Ledger& ledger) { ledger.postponed = seconds > 0 && ledger.strikes == 0; });
    if (queue.has_pending(place_)) {
      if (seconds > 0 || !barred_hosts(run_.dir()).empty()) queue.postpone(place_, seconds);
    } else if (const std::string failure = requeue(seconds, queue.exclusion(*nodes_)); !failure.empty()) {
      fail_to_follow(queue.refusal() + "; " + failure, queue.has_others());
      if (!queue.has_others()) queue.withdraw_reserve();
    }
  }

  // This place ends here. Others take over if the run needs them.
  void leave(Queue& queue, Stage stage, bool struck_out, bool last) {
    const bool big = campaign_.duties_of(place_).big;
    if (stage == Stage::kTree && big) wake_others(queue);
    queue.fill(stage, "", true);
    if (stage == Stage::kBigNode) queue.fill(Stage::kTree, "", true);
    insist(queue, last);
    Ledger ledger = Ledger::read(folder_, place_);
    if (struck_out) say(fmt::format("{} gets no more jobs: {}", place_, ledger.trouble));
    ledger.ended = own_.id();
    ledger.errands = queue.has_others() ? 0 : ledger.errands + 1;
    ledger.write(folder_, place_);
    if (queue.has_others()) {
      // The run may need this node again, and no node may be able to submit for it.
      if (big && ledger.refused && !struck_out) requeue(std::nullopt, "");
      return;
    }
    if (struck_out || queue.refusal().empty()) {
      give_up(last_trouble(ledger));
    } else if (ledger.errands > campaign_.give_up_after ||  // The job comes back only to ask again.
               !requeue(backoff_seconds(campaign_.retry_seconds, ledger.errands), "").empty()) {
      fail_to_follow(queue.refusal(), false);
    }
    if (error_) queue.withdraw_reserve();
  }

  std::string last_trouble(const Ledger& own) const {
    Ledger ledger = own;
    for (const std::string& place : places_used(folder_)) {
      if (ledger.strikes < campaign_.give_up_after) ledger = Ledger::read(folder_, place);
    }
    if (ledger.strikes < campaign_.give_up_after) return "Slurm holds the run's other jobs; see `squeue`";
    return fmt::format("gave up after {} jobs in a row made no progress: {}", campaign_.give_up_after,
                       ledger.trouble);
  }

  // With no delay, the job joins the reserve. Returns why it failed, or nothing.
  std::string requeue(std::optional<double> seconds, const std::string& excluded) {
    if (dismissed_) return fmt::format("job {} was cancelled", own_.id());
    const auto note = [&](bool done) {
      persist(1, 0, [&](bool) {
        Ledger::change(folder_, place_, [&](Ledger& ledger) {
          ledger.requeued = done ? own_.id() : "";
          ledger.ended = done ? "" : own_.id();
          ledger.awaited = done && seconds;
          ledger.reserved = done && !seconds;
        });
      });
    };
    note(true);
    std::string failure = persist(kSlurmTries, campaign_.retry_seconds, [&](bool) {
      seconds ? own_.requeue(*seconds, excluded) : own_.requeue_held();
    });
    if (!failure.empty()) note(false);
    return failure;
  }

  void wake_others(Queue& queue) const {
    for (const std::string& place : places_used(folder_)) {
      if (place == place_ || !Ledger::read(folder_, place).postponed || queue.is_running(place) ||
          !campaign_.duties_of(place).tree)
        continue;
      queue.postpone(place, 0);
      Ledger::change(folder_, place, [](Ledger& ledger) { ledger.postponed = false; });
    }
  }

  // `failure` is why the job could not see the queue or keep its ledger, if it could not.
  void conclude(const std::string& failure, bool followed) {
    if (!failure.empty() && !error_ && !is_over(stage_of(run_)) && !followed &&
        (OwnJob::restarts() >= kMostBlindRestarts || !requeue(campaign_.retry_seconds, "").empty())) {
      fail_to_follow(failure, std::ranges::any_of(places_used(folder_), [&](const std::string& place) {
                       const Ledger other = Ledger::read(folder_, place);
                       return place != place_ && (other.awaited || !other.attempt.empty());
                     }));
    }
    if (error_) throw Error(*error_);
  }

  void fail_to_follow(const std::string& failure, bool others) {
    error_ = strand(run_, "no job could be queued to follow: " + failure, others);
  }

  void give_up(const std::string& reason) { error_ = strand(run_, reason, false); }

  fs::path folder_;
  std::string place_;
  Campaign campaign_;
  RunView run_;
  OwnJob own_;
  const CampaignClass* nodes_;  // Null if the description no longer has this place.
  Accounts accounts_{campaign_, folder_, run_};
  bool dismissed_ = false;  // By scancel, which a requeue must not undo.
  std::optional<Error> error_;
};

// A job that cannot use the durable directory, or restore the run, comes back to try again.
template <class Work>
auto despite_storage(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.status() == Status::kStorage && OwnJob::restarts() < kMostBlindRestarts) {
      say(error);
      OwnJob({}).requeue(0, "");
    }
    throw;
  }
}

}  // namespace

Words begin_job(const fs::path& folder, const std::string& place) {
  return despite_storage([&] { return Tending(folder, place).begin(); });
}

void end_job(const fs::path& folder, const std::string& place, Status ranks, bool cancelled) {
  const auto work = [&] { Tending(folder, place).end(ranks, cancelled); };
  cancelled ? work() : despite_storage(work);
}

}  // namespace pqrsa
