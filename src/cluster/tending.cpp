#include "cluster/tending.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/machine.h"
#include "base/units.h"
#include "cluster/queue.h"
#include "engine/journal.h"
#include "engine/notices.h"
#include "report/status.h"
#include "store/durable.h"

namespace pqrsa {
namespace {

constexpr double kLongestDelaySeconds = 6 * 3600;
constexpr int kSlurmAttempts = 3;

Run restored_run(const Campaign& campaign, const fs::path& folder) {
  if (link_to_durable(campaign.run, folder.parent_path())) say(campaign.run + " was purged, and is restored");
  return Run::open(campaign.run);
}

class Tending {
 public:
  Tending(fs::path folder, std::string place)
      : folder_(std::move(folder)),
        place_(std::move(place)),
        campaign_(Campaign::read(folder_)),
        run_(restored_run(campaign_, folder_)) {}

  Words begin(double usable_seconds) {
    std::optional<Words> flags;
    const bool heard = with_queue([&](Queue& queue) {
      Ledger ledger = Ledger::read(folder_, place_);
      if (ledger.attempt != slurm_attempt()) settle(ledger, queue.class_of(place_), std::nullopt);
      ledger.unseen = ledger.postponed = false;
      ledger.attempt.clear();
      ledger.write(folder_, place_);
      const Stage stage = stage_of(run_);
      if (!is_wanted(queue.class_of(place_), stage, true) || ledger.strikes >= campaign_.give_up_after)
        return leave(queue, ledger, stage);
      const CampaignClass& nodes = *queue.class_of(place_);
      const double seconds = grant(queue, ledger, nodes, usable_seconds);
      if (ledger.attempt.empty())
        return stop_reason(run_.dir()) ? leave(queue, ledger, Stage::kStopped)
                                       : follow_after(queue, ledger, campaign_.retry_seconds);
      flags.emplace();
      if (std::isfinite(seconds)) flags->push_back(fmt::format("--max-time={:.0f}s", seconds));
      // Classes that only multiply are called in by a job that ends when the primes do.
      const auto multiplies_only = [](const CampaignClass& other) { return other.tree && !other.primes; };
      if (stage == Stage::kPrimes && (!nodes.tree || std::ranges::any_of(campaign_.classes, multiplies_only)))
        flags->emplace_back("--primes-only");
      queue.add_successor(place_);
      queue.fill(stage, place_, false);
    });
    if (flags) return *flags;  // Even without a successor: the job looks at the queue again when it ends.
    if (!heard) throw Error(Status::kStorage, "this job could not look at the queue, or keep its account");
    throw_if_given_up();
    throw Error(Status::kStopped, "the run has no work for this job");
  }

  void end(const std::string& status) {
    Ledger ledger = Ledger::read(folder_, place_);
    const std::optional<JobStatus> job = status_of(ledger.attempt);
    const auto nodes =
        std::ranges::find(campaign_.classes, place_.substr(0, place_.find('.')), &CampaignClass::name);
    settle(ledger, nodes == campaign_.classes.end() ? nullptr : &*nodes, status);
    ledger.write(folder_, place_);
    if (status == "cancelled") return;  // Its successor stands, unless the user has cancelled that too.
    if (job && job->status == Status::kRejected && run_.manifest().job != "keygen" &&
        barred_hosts(run_.dir()).empty())
      give_up(job->error);

    with_queue([&](Queue& queue) {
      const Stage stage = stage_of(run_);
      const CampaignClass* own = queue.class_of(place_);
      // This job may have opened the way for those that found nothing to do.
      if (stage == Stage::kTree && job && job->records != 0 && !job->idle) wake_others(queue);
      if (!is_wanted(own, stage, false) || ledger.strikes >= campaign_.give_up_after)
        return leave(queue, ledger, stage);
      follow_after(queue, ledger, delay_after(job, ledger, stage, *own));
      tidy(queue, stage);
      queue.fill(stage, place_, false);
    });
    throw_if_given_up();
  }

 private:
  // A busy controller fails commands now and then. Each attempt looks at the queue afresh.
  bool with_queue(const std::function<void(Queue&)>& work) {
    for (int attempt = 1; attempt <= kSlurmAttempts; ++attempt) {
      try {
        const CampaignLock lock(folder_);
        Queue queue(campaign_, folder_, run_, own_job_id());
        work(queue);
        return true;
      } catch (const Error& error) {
        say(error.what());
      }
      if (attempt < kSlurmAttempts) sleep_seconds(std::min(5.0 * attempt, campaign_.retry_seconds));
    }
    return false;
  }

  // Ordinary jobs stay queued while the run waits for the large-memory node, in case it never comes. A job
  // that has got that node looks for itself, since its forerunner may have been killed at work.
  static bool is_wanted(const CampaignClass* nodes, Stage stage, bool beginning) {
    if (nodes == nullptr) return false;
    return works_on(*nodes, stage) || (stage == Stage::kBigNode && nodes->tree) ||
           (beginning && stage == Stage::kTree && nodes->big);
  }

  std::optional<JobStatus> status_of(const std::string& attempt) const {
    for (const auto read : {read_recent_statuses, read_job_statuses}) {
      const std::vector<JobStatus> jobs = attempt.empty() ? std::vector<JobStatus>() : read(run_.dir());
      const auto found = std::ranges::find(jobs.rbegin(), jobs.rend(), attempt, &JobStatus::slurm_attempt);
      if (found != jobs.rend()) return *found;
    }
    return std::nullopt;
  }

  // Accounts for the place's last job. With no exit status, it was killed.
  void settle(Ledger& ledger, const CampaignClass* nodes, const std::optional<std::string>& status) const {
    if (ledger.attempt.empty()) return;
    const std::optional<JobStatus> job = status_of(std::exchange(ledger.attempt, ""));
    const double seconds =
        status ? unix_seconds() - ledger.started : (job ? job->seconds + job->beat_seconds : 0);
    ledger.core_seconds += std::max(0.0, seconds) * real(ledger.cores);
    const bool waiting =
        job && !job->running && (job->idle || (job->next == "big-node" && nodes != nullptr && !nodes->big));
    double done = 0;
    for (const Meter& meter : job ? job->meters : std::vector<Meter>())
      done += real(meter.done) / real(std::max<u64>(1, meter.total));
    // A job that failed may have done the same work as the one before it.
    const bool advanced = job && job->records != 0 && (job->error.empty() || done > ledger.furthest);
    ledger.furthest = advanced ? done : std::max(done, ledger.furthest);
    if (advanced) {
      ledger.strikes = 0;
    } else if (!waiting) {
      ++ledger.strikes;
      ledger.trouble =
          !status || status == "cancelled"
              ? "it was killed or preempted before it finished any work"
              : fmt::format("it ended with status {}; see {}", *status, (folder_ / "logs").string());
      if (job && !job->running && status == "75")
        ledger.trouble = "it finished no work in its time; raise time_limit, or lower task_time";
      if (job && !job->error.empty()) ledger.trouble = job->error;
    }
  }

  // Sets aside this job's share of the core-hour cap, and opens its account unless too little is left.
  double grant(const Queue& queue, Ledger& ledger, const CampaignClass& nodes, double usable_seconds) {
    double seconds = usable_seconds > 0 ? usable_seconds : INFINITY;
    if (campaign_.max_core_hours != 0) {
      double unspent = 3600 * real(campaign_.max_core_hours), promised = 0;
      for (const std::string& place : places_used(folder_)) {
        Ledger other = Ledger::read(folder_, place);
        if (!other.attempt.empty() && !queue.is_running(place)) {
          settle(other, queue.class_of(place), std::nullopt);
          other.write(folder_, place);
        }
        unspent -= other.core_seconds;
        promised += other.attempt.empty() ? 0 : other.granted_seconds * real(other.cores);
      }
      const double least = std::max(1.0, usable_seconds / 100);
      seconds = std::min(seconds, std::floor((unspent - promised) / real(nodes.cores)));
      if (seconds < least) {
        if (promised == 0)
          give_up(
              fmt::format("the cap of {} core-hours is spent; raise max_core_hours and submit again, or see "
                          "keygen --from",
                          format_count(campaign_.max_core_hours)));
        return 0;
      }
    }
    ledger.attempt = slurm_attempt();
    ledger.started = unix_seconds();
    ledger.granted_seconds = std::isfinite(seconds) ? seconds : 0;
    ledger.cores = nodes.cores;
    ledger.write(folder_, place_);
    return seconds;
  }

  double delay_after(const std::optional<JobStatus>& job, const Ledger& ledger, Stage stage,
                     const CampaignClass& nodes) const {
    if (stage == Stage::kBigNode && !nodes.big) {
      const Json wait = run_status(run_, false).at("big_node_wait_seconds");
      return wait.is_null() ? campaign_.retry_seconds : wait.get<double>() + 1;
    }
    if (ledger.strikes != 0)
      return std::min(kLongestDelaySeconds, campaign_.retry_seconds * std::exp2(real(ledger.strikes - 1)));
    return job && (job->idle || job->status == Status::kStorage) ? campaign_.retry_seconds : 0;
  }

  void follow_after(Queue& queue, Ledger& ledger, double seconds) const {
    queue.add_successor(place_);
    if (seconds > 0 || !barred_hosts(run_.dir()).empty()) queue.postpone(place_, seconds);
    ledger.postponed = seconds > 0 && ledger.strikes == 0;
    ledger.write(folder_, place_);
  }

  void wake_others(Queue& queue) const {
    for (const std::string& place : places_used(folder_)) {
      Ledger ledger = Ledger::read(folder_, place);
      if (place == place_ || !ledger.postponed || queue.is_running(place) ||
          !is_wanted(queue.class_of(place), Stage::kTree, false))
        continue;
      queue.postpone(place, 0);
      ledger.postponed = false;
      ledger.write(folder_, place);
    }
  }

  // The large-memory node's own successor stays while that node works.
  static void tidy(Queue& queue, Stage stage) {
    queue.withdraw([&](const std::string& place) { return !is_wanted(queue.class_of(place), stage, true); });
  }

  // This place ends here. Others take over if the run needs them.
  void leave(Queue& queue, const Ledger& ledger, Stage stage) {
    queue.withdraw([&](const std::string& place) { return place == place_; });
    tidy(queue, stage);
    if (stage == Stage::kDone || stage == Stage::kStopped) return;
    if (stage == Stage::kTree && queue.class_of(place_) != nullptr && queue.class_of(place_)->big)
      wake_others(queue);
    queue.fill(stage, "", true);
    if (stage == Stage::kBigNode) queue.fill(Stage::kTree, "", true);
    const bool struck_out = ledger.strikes >= campaign_.give_up_after;
    if (struck_out) say(fmt::format("{} gets no more jobs: {}", place_, ledger.trouble));
    if (queue.has_others()) return;
    std::string trouble = struck_out ? ledger.trouble : "";
    for (const std::string& place : places_used(folder_)) {
      if (const Ledger other = Ledger::read(folder_, place);
          trouble.empty() && other.strikes >= campaign_.give_up_after)
        trouble = other.trouble;
    }
    give_up(
        fmt::format("gave up after {} jobs in a row made no progress: {}", campaign_.give_up_after, trouble));
  }

  void give_up(const std::string& reason) {
    post_stop(run_.dir(), reason);
    reason_ = reason;
  }

  void throw_if_given_up() const {
    if (!reason_.empty())
      throw Error(Status::kRejected, reason_, "correct that, then run `pqrsa submit` again");
  }

  fs::path folder_;
  std::string place_;
  Campaign campaign_;
  Run run_;
  std::string reason_;
};

}  // namespace

Words begin_job(const fs::path& folder, const std::string& place, double usable_seconds) {
  return Tending(folder, place).begin(usable_seconds);
}

void end_job(const fs::path& folder, const std::string& place, const std::string& status) {
  Tending(folder, place).end(status);
}

}  // namespace pqrsa
