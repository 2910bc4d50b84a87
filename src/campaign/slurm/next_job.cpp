#include "campaign/slurm/next_job.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/slurm/action_list.h"

namespace pqrsa {
namespace {

enum class Step {
  kFinish,    // Nothing follows.
  kGiveUp,    // No job like this one follows.
  kHandOver,  // Other nodes go on.
  kAwaitBig,  // The large-memory node goes on, and a job like this one if that node has not come in time.
  kGoOn,      // A job like this one follows.
};

class Rule {
 public:
  Rule(const Campaign& campaign, const Hook& own, const Observation& seen)
      : campaign_(campaign),
        own_(own),
        seen_(seen),
        list_(campaign, own, seen),
        stage_(seen.stage),
        roles_(own.of_template ? NodeRoles{own.place != kBigmemPlace, own.place != kBigmemPlace,
                                           own.place == kBigmemPlace}
                               : campaign.roles_of(own.place)),
        ending_(seen.endings.contains(own.place) ? &seen.endings.at(own.place) : nullptr) {}

  std::vector<Action> actions() {
    if (own_.of_template) {
      own_.moment == Hook::kBegin ? begin_template() : end_template();
      return list_.take();
    }
    if (own_.moment == Hook::kEnd) close_account();
    if (const auto blind = seen_.failures.find({Verb::kLook, ""}); blind != seen_.failures.end()) {
      do_without_queue(blind->second);
    } else if (own_.is_job()) {
      own_.moment == Hook::kBegin ? begin() : end();
    } else {
      own_.moment == Hook::kReplace ? replace() : fill();
    }
    return list_.take();
  }

 private:
  // What all callers share.

  Step step(u64 fruitless_jobs) const {
    if (is_over(stage_)) return Step::kFinish;
    if (fruitless_jobs >= campaign_.give_up_after) return Step::kGiveUp;
    if (!roles_.keep_queued(stage_)) return Step::kHandOver;
    return roles_.include(stage_) ? Step::kGoOn : Step::kAwaitBig;
  }

  double big_node_delay() const {
    return seen_.big_node_wait_seconds ? real(*seen_.big_node_wait_seconds) + 1 : campaign_.retry_seconds;
  }

  // It doubles for each failure after the first.
  double backoff_seconds(u64 failures) const {
    constexpr double kLongestSeconds = 6 * 3600;
    return failures == 0 ? 0
                         : std::min(kLongestSeconds, campaign_.retry_seconds * std::exp2(real(failures - 1)));
  }

  void exit_with(const Error& error) { list_.add({.verb = Verb::kExit, .error = error}); }

  bool withdraw_all() {
    const bool withdrawn = list_.withdraw([&](const QueuedJob& job) {
      return !own_.of_template || job.place == kKeygenPlace || job.place == kBigmemPlace ||
             job.place == kFallbackPlace;
    });
    return list_.withdraw_reserve() && withdrawn;
  }

  // The job fails too, so that Slurm sends its mail.
  void stop_run(const std::string& reason, Status status = Status::kRejected,
                const std::string& hint = "correct that, then submit the run again") {
    list_.add({.verb = Verb::kStopRun, .error = Error(status, reason, hint)});
    exit_with({status, reason, hint});
    stage_ = RunStage::kStopped;
  }

  void fail_to_follow(const std::string& failure, bool others) {
    const std::string reason = "no job could be queued to follow: " + failure;
    if (others)
      return exit_with(
          {Status::kRejected, reason, "other jobs go on with the run; submit it again to replace this one"});
    stop_run(reason);
    withdraw_all();
  }

  // `submit`.

  // Queued jobs hold the old script. One that follows a running job stays, unless it is held, since nothing
  // would replace it if that job were killed.
  void replace() {
    for (const auto& entry : seen_.accounts) {
      list_.record(entry.first, [](SlotUsage& account) {
        account.fruitless_jobs = account.idles = account.empty_requeues = 0;
        account.unseen = false;
      });
    }
    const auto is_old = [&](const QueuedJob& job) { return job.is_held() || !list_.is_running(job.place); };
    if (!list_.withdraw(is_old) || !list_.withdraw_reserve()) do_without_queue(list_.failure());
  }

  void fill() {
    if (is_over(stage_)) return;
    list_.fill(stage_, false);
    if (stage_ == RunStage::kBigNode) list_.fill(RunStage::kTree, false);
    if (!list_.has_others()) return stop_run("no job could be queued: " + list_.refusal(), Status::kUsage);
    list_.reserve(stage_);
    if (list_.refusal().empty()) return;
    tell("some jobs were refused, and the others will ask for them again: " + list_.refusal());
  }

  // A submitted job.

  const SlotUsage& account() const { return list_.account(own_.place); }
  void tell(const std::string& text) { list_.add({.verb = Verb::kSay, .error = Error(Status::kDone, text)}); }

  // With no exit status, the job was killed or cancelled.
  void settle(const std::string& place, std::optional<Status> status, std::optional<double> until) {
    const std::string attempt = list_.account(place).attempt;
    if (attempt.empty()) return;
    const JobStatus* job = seen_.endings.contains(place) ? &seen_.endings.at(place) : nullptr;
    list_.record(place, [=, &campaign = campaign_](SlotUsage& kept) {
      if (kept.attempt == attempt) settle_account(kept, campaign, place, job, status, until);
    });
  }

  void close_account() {
    if (account().attempt == own_.attempt)
      settle(own_.place, own_.cancelled ? std::nullopt : std::optional(own_.ranks), seen_.unix_seconds);
    if (ending_ != nullptr && ending_->status == Status::kRejected && !seen_.makes_key)
      stop_run(ending_->error);
  }

  // A job that has got the large-memory node looks for itself, since its forerunner may have been killed at
  // work. So that node's own successor stays while it works.
  bool is_wanted(const std::string& place) const {
    const NodeRoles roles = campaign_.roles_of(place);
    return roles.keep_queued(stage_) || (stage_ == RunStage::kTree && roles.big);
  }

  void begin() {
    if (account().attempt != own_.attempt && !open_account()) return;
    if (!is_wanted(own_.place)) return;  // The run has moved on between two tries.
    // If the site leaves room for only one more job, the large-memory node's comes first.
    if (stage_ == RunStage::kBigNode) list_.fill(stage_, false);
    list_.add_successor(0);  // Even without one the ranks run, and the job asks again when it ends.
    list_.fill(stage_, false);
  }

  // Returns whether the ranks run.
  bool open_account() {
    if (!account().attempt.empty() && list_.is_running(own_.place)) {
      // An sbatch that seemed to fail has queued a second job for the place, too late to be seen. The first
      // has taken this one for its successor.
      list_.record(own_.place, [id = own_.id](SlotUsage& kept) { kept.ended = id; });
      if (is_wanted(own_.place)) list_.add_successor(0);
      return false;
    }
    settle(own_.place, std::nullopt, std::nullopt);
    list_.record(own_.place,
                 [awaited = list_.has_pending(own_.place)](SlotUsage& kept) { kept.begin(awaited); });
    if (!is_wanted(own_.place) || account().fruitless_jobs >= campaign_.give_up_after) {
      follow(false);
      return false;
    }
    for (const auto& entry : seen_.accounts) {
      if (campaign_.max_core_hours != 0 && !list_.is_running(entry.first))
        settle(entry.first, std::nullopt, std::nullopt);
    }
    const CampaignClass& nodes = *campaign_.class_of(own_.place);
    const u64 cores = nodes.range_nodes != 0 ? nodes.cores / nodes.range_nodes * own_.nodes : nodes.cores;
    const CoreHourAllowance grant =
        grant_time(campaign_, list_.accounts(), stage_, cores, own_.usable_seconds);
    if (grant.spent) stop_run(about_spent_cap(campaign_, seen_, grant));
    if (grant.seconds == 0) {
      follow(true);
      return false;
    }
    const auto open = [=, attempt = own_.attempt, now = seen_.unix_seconds](SlotUsage& kept) {
      kept.open_account(attempt, now, grant.seconds, cores);
    };
    if (list_.record(own_.place, open)) return list_.add({.verb = Verb::kRunRanks, .seconds = grant.seconds});
    retry_blindly(list_.failure());
    return false;
  }

  void end() {
    // This job may have opened the way for those that found nothing to do.
    if (stage_ == RunStage::kTree && ending_ != nullptr && ending_->records != 0 && !ending_->idle)
      wake_others();
    follow(ending_ != nullptr && ending_->status == Status::kStorage);
  }

  // The top's last job may have been unable to end the run, and its helpers would then wait for ever.
  bool helps_nobody() const {
    const CampaignClass* own = campaign_.class_of(own_.place);
    return own != nullptr && own->helper &&
           std::ranges::all_of(campaign_.classes, [&](const CampaignClass& nodes) {
             return nodes.helper || !nodes.tree ||
                    list_.account(nodes.name + ".0").fruitless_jobs >= campaign_.give_up_after;
           });
  }

  // It is `blocked` if the disk was full, or other jobs hold the last core-hours.
  void follow(bool blocked) {
    const Step next = step(helps_nobody() ? campaign_.give_up_after : account().fruitless_jobs);
    if (next == Step::kFinish) return finish();
    const bool stays = next == Step::kGoOn || next == Step::kAwaitBig;
    list_.withdraw(
        [&](const QueuedJob& job) { return job.place == own_.place ? !stays : !is_wanted(job.place); });
    if (!stays) return leave(next == Step::kGiveUp);
    const u64 in_vain = std::max(account().fruitless_jobs, account().idles);
    stay(next == Step::kAwaitBig ? big_node_delay()
                                 : backoff_seconds(std::max<u64>(in_vain, blocked ? 1 : 0)));
  }

  void stay(double seconds) {
    if (stage_ == RunStage::kBigNode) list_.fill(stage_, false);
    // The next job asks again for the large-memory node.
    if (!list_.refusal().empty() && !roles_.include(stage_) && !list_.has_others(stage_))
      seconds = std::min(seconds, campaign_.retry_seconds);
    const bool followed = list_.add_successor(seconds);
    const std::string refusal = list_.refusal();
    list_.fill(stage_, false);
    list_.record(own_.place,
                 [seconds](SlotUsage& kept) { kept.postponed = seconds > 0 && kept.fruitless_jobs == 0; });
    if (followed && (seconds > 0 || seen_.has_barred_nodes)) list_.postpone(own_.place, seconds);
    if (!followed && !list_.requeue(seconds))
      fail_to_follow(refusal + "; " + list_.failure(), list_.has_others());
  }

  // This place ends here. Others take over if the run needs them.
  void leave(bool given_up) {
    if (stage_ == RunStage::kTree && roles_.big) wake_others();
    list_.fill(stage_, true);
    if (stage_ == RunStage::kBigNode) list_.fill(RunStage::kTree, true);
    if (given_up) tell(fmt::format("{} gets no more jobs: {}", own_.place, account().trouble));
    list_.record(own_.place, [id = own_.id](SlotUsage& kept) { kept.ended = id; });
    if (list_.has_others()) {
      list_.record(own_.place, [](SlotUsage& kept) { kept.empty_requeues = 0; });
      // The run may need this node again, and no node may be able to submit for it. But a job that waits for
      // this one would then wait for ever.
      if (roles_.big && account().refused && !given_up && !list_.has_dependents())
        list_.requeue(std::nullopt);
    } else if (given_up || list_.refusal().empty()) {
      stop_run(last_trouble());
      finish();
    } else if (!come_back()) {
      fail_to_follow(list_.refusal(), false);
    }
  }

  // The deferred commands come first, while a successor would still see to them if this job were killed.
  void finish() {
    const bool done = stage_ == RunStage::kDone;
    const bool handed_on = !done || !seen_.has_deferred || list_.add({Verb::kSubmitDeferred});
    const std::string failure = list_.failure();
    const bool withdrawn = withdraw_all();
    if (done && campaign_.mails && !seen_.mailed) list_.add({Verb::kMail});
    list_.record(own_.place, [id = own_.id](SlotUsage& kept) { kept.ended = id; });
    if ((handed_on && withdrawn) || come_back() || handed_on) return;
    exit_with({Status::kRejected, "a command that waits for this run could not be submitted: " + failure,
               "correct that, and repeat its submit command"});
  }

  // With no work, only to ask Slurm again.
  bool come_back() {
    list_.record(own_.place, [](SlotUsage& kept) { ++kept.empty_requeues; });
    return account().empty_requeues <= campaign_.give_up_after &&
           list_.requeue(backoff_seconds(account().empty_requeues));
  }

  std::string last_trouble() const {
    const SlotUsage* worst = &account();
    for (const auto& entry : list_.accounts()) {
      if (worst->fruitless_jobs < campaign_.give_up_after) worst = &entry.second;
    }
    if (worst->fruitless_jobs < campaign_.give_up_after)
      return "Slurm holds the run's other jobs; see `squeue`";
    return fmt::format("gave up after {} jobs in a row made no progress: {}", campaign_.give_up_after,
                       worst->trouble);
  }

  void wake_others() {
    for (const auto& [place, kept] : seen_.accounts) {
      if (place == own_.place || !list_.account(place).postponed || list_.is_running(place) ||
          !campaign_.roles_of(place).tree)
        continue;
      list_.postpone(place, 0);
      list_.record(place, [](SlotUsage& woken) { woken.postponed = false; });
    }
  }

  // Only the accounts tell what is queued.
  void do_without_queue(const std::string& failure) {
    if (!own_.is_job())
      return exit_with(
          {Status::kUsage, failure, "repeat the command when Slurm answers; it queues no job twice"});
    if (is_over(stage_)) {
      const bool has_reserve =
          std::ranges::any_of(seen_.accounts, [](const auto& entry) { return entry.second.reserved; });
      if (has_reserve || (stage_ == RunStage::kDone && seen_.has_deferred)) come_back();
    } else if (own_.moment == Hook::kBegin ? account().attempt != own_.attempt : !account().awaited) {
      retry_blindly(failure);
    }
  }

  void retry_blindly(const std::string& failure) {
    if (own_.restarts < kMostBlindRestarts && list_.requeue(campaign_.retry_seconds)) return;
    fail_to_follow(failure, std::ranges::any_of(seen_.accounts, [&](const auto& entry) {
                     return entry.first != own_.place &&
                            (entry.second.awaited || !entry.second.attempt.empty());
                   }));
  }

  // A template. It has no successor in the queue, and requeues itself.

  bool call(const std::string& place, double seconds = 0) {
    if (list_.has_pending(place)) return true;
    list_.withdraw([&](const QueuedJob& stuck) { return stuck.place == place; });
    return list_.submit({.verb = Verb::kSubmit, .places = {place}, .seconds = seconds});
  }
  bool call_other() { return call(roles_.big ? kKeygenPlace : kBigmemPlace); }

  void begin_template() {
    // Only the user's own sbatch lifts a stop.
    if (own_.follows && stage_ == RunStage::kStopped)
      return exit_with({Status::kStopped, "the run is stopped", "submit it again to continue"});
    if (roles_.big) list_.withdraw([](const QueuedJob& job) { return job.place == kFallbackPlace; });
    // A job that was requeued for want of the other template asks once more, and then does that work itself.
    const bool stands_in = own_.restarts > 0 && !is_over(stage_) && !roles_.include(stage_) && !call_other();
    list_.add({.verb = Verb::kRunRanks, .seconds = own_.usable_seconds, .stands_in = stands_in});
  }

  void end_template() {
    const Status ranks = own_.ranks;
    const bool refused = ranks == Status::kUsage || ranks == Status::kRejected;
    if (stage_ == RunStage::kDone) {
      withdraw_all();
      // The user's own job may have been refused, as for a damaged key or --force.
      if (refused && !own_.follows) exit_with({ranks, ""});
      return;
    }
    // A signal that comes before the ranks can catch it kills them, and is still only a request to stop.
    if (ranks != Status::kStopped && (!own_.warned || refused || ranks == Status::kStorage)) {
      return exit_with(
          {ranks, fmt::format("the job failed with status {}, and is not requeued", static_cast<int>(ranks)),
           "submit it again to continue"});
    }
    const bool fruitless = !own_.warned && (ending_ == nullptr || (ending_->records == 0 && !ending_->idle));
    const Step next = step(fruitless && roles_.include(stage_) ? 1 : 0);
    if (next == Step::kFinish || own_.cancelled) return exit_with({Status::kStopped, ""});
    if (next == Step::kGiveUp) {
      return exit_with({Status::kStopped, "this job finished no work in its time, and is not requeued",
                        "submit it with a longer --time"});
    }
    if (next != Step::kGoOn) return hand_over(next == Step::kAwaitBig, fruitless && own_.restarts > 0);
    if (list_.requeue(0)) return;
    if (const std::string failure = list_.failure(); !call(own_.place))
      fail_to_follow(failure, seen_.others_alive);
  }

  // `stood_in_vain` says that requeueing has been tried, and brought no work.
  void hand_over(bool awaits, bool stood_in_vain) {
    if (call_other()) {
      if (awaits && !call(kFallbackPlace, big_node_delay())) list_.requeue(big_node_delay());
      return;
    }
    const std::string refusal = list_.refusal();
    if (refusal.find("nvalid partition") != std::string::npos && !roles_.big) {
      const char* hint =
          "name the large-memory partition in PQRSA_BIGMEM_OPTIONS, or add --big-node-wait 0; then submit "
          "again";
      return seen_.others_alive ? exit_with({Status::kUsage, refusal, hint})
                                : stop_run(refusal, Status::kUsage, hint);
    }
    if (stood_in_vain || !list_.requeue(0)) fail_to_follow(refusal, seen_.others_alive);
  }

  const Campaign& campaign_;
  const Hook& own_;
  const Observation& seen_;
  ActionList list_;
  RunStage stage_;
  NodeRoles roles_;
  const JobStatus* ending_;  // What the last job of this place said, which at the end is this one.
};

}  // namespace

std::vector<Action> next_actions(const Campaign& campaign, const Hook& own, const Observation& seen) {
  return Rule(campaign, own, seen).actions();
}

std::optional<std::string> stall_reason(const std::vector<QueuedJob>& jobs, const PlaceAccounts& accounts) {
  const QueuedJob* held = nullptr;
  bool depends = false;
  for (const QueuedJob& job : jobs) {
    if (!job.is_held() && (!job.waits() || job.reason != "Dependency")) return std::nullopt;
    depends = depends || !job.is_held();
    const auto account = accounts.find(job.place);
    if (job.is_held() && (account == accounts.end() || !account->second.reserved)) held = &job;
  }
  if (held != nullptr)
    return fmt::format("job {0} is held, and no other can run; `scontrol release {0}` lets it go on",
                       held->id);
  // Slurm shows that reason for a moment after the job that was waited for has gone.
  return depends ? std::nullopt : std::optional("its last job ended, and none follows it");
}

}  // namespace pqrsa
