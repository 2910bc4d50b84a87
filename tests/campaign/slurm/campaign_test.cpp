// Campaigns of months on a simulated Slurm. The rule and the loop around it are the real ones. The queue, the
// ranks and the files are simulated. PQRSA_SIMULATE=N traces only seed N, and PQRSA_SIMULATE=N-M runs those
// up to M.
#include <fmt/format.h>

#include "base/json.h"
#include "base/machine.h"
#include "campaign/slurm/action_list.h"
#include "campaign/slurm/hook_loop.h"
#include "tests/support/simulated_slurm.h"

namespace pqrsa {
namespace {

constexpr double kHour = 3600, kDay = 24 * kHour, kBeatSeconds = 60;

enum class Kind { kKeygen, kOneJobKeygen, kDecrypt, kAudit, kTemplates };
// The work, in order. Only the leaves are shared by helpers, and only a key has primes for leaves.
enum Part { kLeaves, kTop, kBigProducts, kWriting, kFinished };

struct NodeLost {};

class SimulatedCampaign : public HookBackend {
 public:
  SimulatedCampaign(u64 seed, Counts& counts, bool traces)
      : dice_(seed),
        counts_(counts),
        slurm_(dice_, counts),
        kind_(static_cast<Kind>(seed % 5)),
        calm_(seed % 16 == 0),
        traces_(traces) {
    describe();
    if (!calm_) choose_faults();
  }

  // Its user submits again a few times, as `status` advises.
  void run() {
    for (u64 submissions = 0; submissions < 3 && part_ != kFinished && !testing::Test::HasFailure();
         ++submissions) {
      submit();
      double edit_time =
          !is_template() && dice_.chance(0.2) ? slurm_.now + dice_.between(0, 90 * kDay) : INFINITY;
      for (u64 events = 0; step(); ++events) {
        ASSERT_LT(events, 200'000) << "it never ends";
        if (slurm_.now < edit_time || is_over(stage())) continue;
        edit_time = INFINITY;
        submit();
      }
      judge();
      if (stop_ && stop_->starts_with("the cap")) break;
      broken_.clear();
    }
    EXPECT_TRUE(!calm_ || part_ == kFinished || campaign_.max_core_hours != 0) << stop_.value_or("");
    counts_["days"] += static_cast<u64>(slurm_.now / kDay);
  }

 private:
  bool is_template() const { return kind_ == Kind::kTemplates; }
  bool makes_key() const { return kind_ != Kind::kDecrypt && kind_ != Kind::kAudit; }

  void describe() {
    limit_ = dice_.between(1, 4) * kDay;
    big_node_wait_ = dice_.between(0, 5 * kDay);
    const bool has_big = kind_ != Kind::kAudit && dice_.chance(0.6);
    const u64 places = 1 + dice_.below(4);
    const CampaignClass top{.name = "top",
                            .places = 1,
                            .cores = 256,
                            .primes = kind_ == Kind::kOneJobKeygen,
                            .tree = true,
                            .range_nodes = 4};
    CampaignClass many{.name = "cpu", .places = places, .cores = 64, .array = dice_.chance(0.5)};
    many.primes = kind_ == Kind::kKeygen;
    many.tree = !many.primes;
    many.helper = kind_ == Kind::kDecrypt;
    campaign_ = {.run = "run",
                 .max_jobs = (has_big ? 4 : 2) + dice_.below(10),
                 .give_up_after = 3 + dice_.below(6),
                 .retry_seconds = 600,
                 .mails = true};
    campaign_.most_running = campaign_.max_jobs / 2 - (has_big ? 1 : 0);
    if (kind_ != Kind::kAudit) campaign_.classes.push_back(top);
    if (kind_ != Kind::kOneJobKeygen) campaign_.classes.push_back(many);
    if (has_big) campaign_.classes.push_back({.name = "big", .places = 1, .cores = 64, .big = true});
    left_ = {dice_.between(60, 300) * kDay * 64, dice_.between(1, 40) * kDay * 64,
             has_big ? dice_.between(0.1, 5) * kDay * 64 : 0, kHour};
    leaves_ = left_[kLeaves];
    const double rest = left_[kTop] + left_[kBigProducts];
    if (dice_.chance(0.4))
      campaign_.max_core_hours = static_cast<u64>((leaves_ + rest) / kHour * dice_.between(0.3, 2));
    if (makes_key()) {
      campaign_.search_core_hours = leaves_ / kHour * dice_.between(0.7, 1.4);
      campaign_.tree_core_hours = rest / kHour;
    }
    if (is_template()) campaign_ = Campaign::of_templates();
  }

  void choose_faults() {
    const auto sometimes = [&](double most) { return dice_.chance(0.5) ? dice_.between(0, most) : 0; };
    slurm_.faults = {sometimes(0.1),    sometimes(0.1),
                     sometimes(0.005),  dice_.chance(0.15),
                     dice_.chance(0.1), dice_.chance(0.15) ? 1 + dice_.below(6) : UINT64_MAX};
    preemption_ = sometimes(0.6);
    node_loss_ = sometimes(0.15);
    hold_ = sometimes(0.05);
    mishap_ = sometimes(0.03);
    preemption_cancels_ = dice_.chance(0.5);
    if (dice_.chance(0.1) && !is_template())
      broken_ = campaign_.classes[dice_.below(campaign_.classes.size())].name;
  }

  // The run.

  RunStage stage() const {
    if (part_ == kFinished) return RunStage::kDone;
    if (stop_) return RunStage::kStopped;
    return part_ == kLeaves && makes_key() ? RunStage::kPrimes
                                           : (part_ == kBigProducts ? RunStage::kBigNode : RunStage::kTree);
  }

  bool can_work(const SimulatedJob& job, bool stands_in) const {
    const bool big = job.place == kBigmemPlace;
    const CampaignClass nodes = is_template() ? CampaignClass{.primes = !big, .tree = !big, .big = big}
                                              : *campaign_.class_of(job.place);
    if (is_over(stage())) return false;
    if (stands_in ||
        (nodes.tree && !nodes.helper && part_ == kBigProducts && slurm_.now >= big_node_deadline_))
      return true;
    return nodes.roles().include(stage()) && (!nodes.helper || part_ == kLeaves);
  }

  void end_all_ranks() {
    for (SimulatedJob& job : slurm_.jobs) {
      if (job.phase != SimulatedJob::kWorking || job.due <= slurm_.now) continue;
      job.seconds = std::clamp(slurm_.now - job.started, 0.0, job.seconds);
      job.due = slurm_.now;
      job.fate = SimulatedJob::kEnds;
      job.has_work = false;
    }
  }

  void add_work(double core_seconds) {
    left_[part_] -= core_seconds;
    if (left_[part_] > 1) return;
    while (part_ != kFinished && left_[part_] <= 1) part_ = static_cast<Part>(part_ + 1);
    if (part_ == kBigProducts) big_node_deadline_ = slurm_.now + big_node_wait_;
    end_all_ranks();
  }

  // Events.

  void submit() {
    if (is_template()) {
      slurm_.add(kKeygenPlace).named = false;
      stop_.reset();
      return;
    }
    while (true) {
      own_ = nullptr;
      const bool replaced = !run_hook(*this, campaign_, {Hook::kReplace}).error;
      if (replaced) stop_.reset();
      if (replaced && (!run_hook(*this, campaign_, {Hook::kFill}).error || stop_)) return;
      slurm_.now += 60;
    }
  }

  bool step() {
    SimulatedJob* next = nullptr;
    for (SimulatedJob& job : slurm_.jobs) {
      if (job.due == INFINITY && job.wait == JobState::kPending && !slurm_.is_blocked(job)) {
        const double longest = job.place.starts_with("big") ? 8 * kDay : 3 * kDay;
        job.due = std::max({slurm_.now, job.not_before, job.appears}) +
                  dice_.between(0, dice_.chance(0.4) ? 5 : longest);
      }
      if (job.due != INFINITY && (next == nullptr || job.due < next->due)) next = &job;
    }
    if (next == nullptr) return false;
    slurm_.now = std::max(slurm_.now, next->due);
    next->due = INFINITY;
    if (traces_)
      fmt::print("{:.0f} s: job {} of {}, phase {}, fate {}, part {}\n", slurm_.now, next->attempt(),
                 next->place, int{next->phase}, int{next->fate}, int{part_});
    try {
      advance(*next);
    } catch (const NodeLost&) {
      lose(*next);
    }
    return true;
  }

  void advance(SimulatedJob& job) {
    if (job.phase == SimulatedJob::kWaiting) return begin(job);
    if (job.phase == SimulatedJob::kWorking) return end(job);
    if (job.phase == SimulatedJob::kLeaving) return enter(job, SimulatedJob::kCompleting);
    if (!job.requeued)
      return void(slurm_.jobs.remove_if([&](const SimulatedJob& other) { return &other == &job; }));
    job.phase = SimulatedJob::kWaiting;
    job.requeued = false;
    ++job.restarts;
  }

  void enter(SimulatedJob& job, SimulatedJob::Phase phase) {
    job.phase = phase;
    job.due = slurm_.now + dice_.between(0, 20);
  }

  // Slurm usually requeues it.
  void lose(SimulatedJob& job) {
    ++counts_["lost nodes"];
    job.requeued = job.requeued || dice_.chance(0.8);
    unseen_fault_ = unseen_fault_ || !job.requeued;
    enter(job, SimulatedJob::kCompleting);
  }

  HookResult ask(SimulatedJob& job, Hook hook) {
    hook.of_template = is_template();
    hook.place = job.place == kFallbackPlace ? kKeygenPlace : job.place;
    hook.id = job.id;
    hook.attempt = job.attempt();
    hook.restarts = job.restarts;
    hook.follows = job.named || job.restarts > 0;
    own_ = &job;
    sees_queue_ = false;
    failed_.clear();
    HookResult result = run_hook(*this, campaign_, hook);
    // A job that has ended with Slurm's help has put right whatever happened before.
    if (!failed_.empty() || (result.error && is_template())) {
      unseen_fault_ = true;
    } else if (sees_queue_ && hook.moment == Hook::kEnd && !hook.cancelled) {
      unseen_fault_ = false;
    }
    return result;
  }

  void begin(SimulatedJob& job) {
    if (job.wait != JobState::kPending) return void(job.wait = JobState::kPending);  // A person releases it.
    if (dice_.chance(hold_)) {
      const bool by_slurm = dice_.chance(0.7);
      ++counts_[by_slurm ? "jobs held by Slurm" : "jobs held by a person"];
      job.wait = by_slurm ? JobState::kStuck : JobState::kHeld;
      if (!by_slurm) job.due = slurm_.now + dice_.between(0, 5 * kDay);
      unseen_fault_ = unseen_fault_ || by_slurm;
      return;
    }
    ++counts_["jobs"];
    enter(job, SimulatedJob::kLeaving);
    const u64 nodes = 1 + dice_.below(4);
    const HookResult result = ask(job, {.moment = Hook::kBegin, .nodes = nodes, .usable_seconds = limit_});
    if (!result.ranks) return;
    EXPECT_TRUE(is_template() || std::ranges::none_of(slurm_.jobs,
                                                      [&](const SimulatedJob& other) {
                                                        return other.phase == SimulatedJob::kWorking &&
                                                               other.place == job.place;
                                                      }))
        << "two jobs work in " << job.place;
    job.phase = SimulatedJob::kWorking;
    job.cores = job.place == "top.0" ? 64 * nodes : 64;
    job.has_work = can_work(job, result.ranks->stands_in);
    job.started = slurm_.now;
    job.seconds = std::min(result.ranks->seconds, job.has_work ? left_[part_] / real(job.cores) + 1 : 5);
    job.fate = !broken_.empty() && job.place.starts_with(broken_) ? SimulatedJob::kFails
               : dice_.chance(preemption_)                        ? SimulatedJob::kPreempted
               : dice_.chance(node_loss_)                         ? SimulatedJob::kKilled
               : dice_.chance(mishap_)                            ? SimulatedJob::kDismissed
               : dice_.chance(mishap_)                            ? SimulatedJob::kFails
                                                                  : SimulatedJob::kEnds;
    if (job.fate != SimulatedJob::kEnds)
      job.seconds *= dice_.between(0, job.fate == SimulatedJob::kFails ? 0.01 : 1);
    job.due = job.started + job.seconds;
    if (stage() == RunStage::kPrimes) searching_.insert(job.attempt());
  }

  void end(SimulatedJob& job) {
    const bool killed = job.fate == SimulatedJob::kKilled, fails = job.fate == SimulatedJob::kFails;
    const bool saved = job.has_work && !fails && (job.fate == SimulatedJob::kEnds || job.seconds > kHour);
    spent_ += job.seconds * real(job.cores);
    if (searching_.erase(job.attempt()) != 0) spent_searching_ += job.seconds * real(job.cores);
    enter(job, SimulatedJob::kLeaving);
    if (saved) add_work((job.seconds - (killed ? kHour : 0)) * real(job.cores));
    const Status status = fails ? Status::kStorage : (part_ == kFinished ? Status::kDone : Status::kStopped);
    statuses_[job.attempt()] = {.seconds = job.seconds - (killed ? kBeatSeconds / 2 : 0),
                                .beat_seconds = kBeatSeconds,
                                .running = killed,
                                .idle = !job.has_work && !fails && part_ != kBigProducts,
                                .next = part_ == kBigProducts ? Next::kBigNode : Next::kWork,
                                .error = fails ? "no space left" : "",
                                .status = status,
                                .records = saved ? 1U : 0U};
    if (killed) throw NodeLost();
    const bool preempted = job.fate == SimulatedJob::kPreempted,
               dismissed = job.fate == SimulatedJob::kDismissed;
    if (job.fate != SimulatedJob::kEnds)
      ++counts_[fails ? "jobs that fail" : (preempted ? "preemptions" : "jobs cancelled by a person")];
    if (preempted || dismissed) job.phase = SimulatedJob::kCompleting;
    job.requeued = preempted && !preemption_cancels_;
    ask(job,
        {.moment = Hook::kEnd, .ranks = status, .cancelled = preempted || dismissed, .dismissed = dismissed});
  }

  // Once nothing more can happen.
  void judge() {
    const double cap = kHour * real(campaign_.max_core_hours);
    EXPECT_TRUE(cap == 0 || spent_ <= cap) << "it passed max_core_hours";
    EXPECT_TRUE(cap == 0 || spent_searching_ <= cap - kHour * core_hours_for_tree(campaign_))
        << "the search took the tree's share";
    if (is_over(stage())) {
      EXPECT_TRUE(part_ == kFinished || !stop_.value().empty());
      ++counts_[part_ == kFinished ? "ended: done"
                                   : (stop_.value().starts_with("the cap") ? "ended: stopped at the cap"
                                                                           : "ended: stopped by a job")];
      // The template that the user submits has no name by which other jobs would know it.
      slurm_.jobs.remove_if([](const SimulatedJob& job) { return !job.named; });
      if (slurm_.jobs.empty()) return;
      EXPECT_TRUE(unseen_fault_) << "a job of " << slurm_.jobs.front().place << " is left behind";
      ++counts_["endings that leave a held job"];
      return;
    }
    EXPECT_TRUE(unseen_fault_) << "the jobs have let the run stall";
    std::string queue;
    for (const QueuedJob& job : slurm_.shown())
      queue += fmt::format("{} of {}, in state {}, for {}; ", job.id, job.place, static_cast<int>(job.state),
                           job.reason);
    EXPECT_TRUE(is_template() || stall_reason(slurm_.shown(), accounts_)) << queue;
    ++counts_[is_template() ? "ended: a template's last job failed or was held"
                            : "ended: stopped, as only status can say"];
    if (is_template()) slurm_.jobs.clear();
  }

  // What a hook sees and does.

  std::shared_ptr<void> lock() override { return nullptr; }
  double now() override { return slurm_.now; }
  void pause(double seconds) override { slurm_.now += seconds; }

  Observation look() override {
    return {.stage = stage(),
            .big_node_wait_seconds =
                static_cast<u64>(std::clamp(big_node_deadline_ - slurm_.now, 0.0, big_node_wait_)),
            .unix_seconds = slurm_.now,
            .mailed = mailed_,
            .makes_key = makes_key(),
            .key_bytes = kGiB,
            .primes = kMiB,
            .leading_primes = static_cast<u64>(real(kMiB) * (1 - left_[kLeaves] / leaves_)),
            .accounts = accounts_};
  }

  std::optional<JobStatus> status_of(const std::string& attempt) override {
    const auto found = statuses_.find(attempt);
    return found == statuses_.end() ? std::nullopt : std::optional(found->second);
  }

  std::vector<QueuedJob> queue() override {
    failed_.emplace(Verb::kLook, "");
    std::vector<QueuedJob> jobs = slurm_.squeue();
    failed_.erase({Verb::kLook, ""});
    sees_queue_ = true;
    return jobs;
  }

  void perform(const Action& action, const Observation& /*seen*/) override {
    if (traces_)
      fmt::print("  verb {} {} {}\n", static_cast<int>(action.verb),
                 action.jobs.empty() ? "" : action.jobs[0].id,
                 action.error ? action.error->what() : (action.places.empty() ? "" : action.places[0]));
    if (action.verb == Verb::kSay) return;
    if (own_ != nullptr && dice_.chance(node_loss_ / 50)) {
      unseen_fault_ = true;
      throw NodeLost();
    }
    // A job that is refused these two must still stop the run.
    if (action.verb != Verb::kSubmit && action.verb != Verb::kRequeue) failed_.insert(action.key());
    act(action);
    failed_.erase(action.key());
    const auto entries =
        std::ranges::count_if(slurm_.jobs, [](const SimulatedJob& job) { return job.appears == 0; });
    EXPECT_TRUE(is_template() || static_cast<u64>(entries) <= campaign_.max_jobs) << "it passed max_jobs";
  }

  void act(const Action& action) {
    switch (action.verb) {
      case Verb::kRecord:
        if (own_ != nullptr && dice_.chance(mishap_ / 4)) {
          ++counts_["ledgers that cannot be written"];
          throw Error(Status::kStorage, "no space left");
        }
        return action.edit(accounts_[action.places[0]]);
      case Verb::kStopRun:
        if (!stop_) stop_ = action.error.value().what();
        return end_all_ranks();
      case Verb::kSubmit:
        return slurm_.sbatch(action, own_ != nullptr);
      case Verb::kMail:
        return slurm_.command([&] { mailed_ = true; });
      case Verb::kRequeue:
        if (slurm_.faults.forbids_requeue) slurm_.refuse();
        return slurm_.command([&] {
          own_->requeued = true;
          own_->not_before = slurm_.now + action.seconds;
          own_->wait = action.held ? JobState::kStuck : JobState::kPending;
        });
      default:
        return slurm_.command([&] {
          for (const QueuedJob& job : action.jobs) change(*slurm_.find(job.id), action);
        });
    }
  }

  void change(SimulatedJob& job, const Action& action) {
    EXPECT_NE(job.phase, SimulatedJob::kWorking);
    const bool waits = job.phase == SimulatedJob::kWaiting;
    if (action.verb == Verb::kCancel) {
      job.requeued = false;
      if (waits) slurm_.jobs.remove_if([&](const SimulatedJob& other) { return &other == &job; });
      return;
    }
    if (action.verb == Verb::kRelease) job.wait = JobState::kPending;
    if (action.verb == Verb::kPostpone) job.not_before = slurm_.now + action.seconds;
    if (waits && job.wait == JobState::kPending) job.due = INFINITY;
  }

  Dice dice_;
  Counts& counts_;
  SimulatedSlurm slurm_;
  Kind kind_;
  bool calm_, traces_;
  Campaign campaign_;
  double limit_ = 0, big_node_wait_ = 0;
  double preemption_ = 0, node_loss_ = 0, hold_ = 0, mishap_ = 0;  // For each job.
  bool preemption_cancels_ = false;
  std::string broken_;  // The class whose jobs all fail, until the user submits again.

  std::array<double, kFinished> left_{};  // In core-seconds.
  Part part_ = kLeaves;
  double leaves_ = 0, big_node_deadline_ = INFINITY, spent_ = 0, spent_searching_ = 0;
  std::set<std::string> searching_;
  std::optional<std::string> stop_;
  bool mailed_ = false;
  PlaceAccounts accounts_;
  std::map<std::string, JobStatus> statuses_;

  SimulatedJob* own_ = nullptr;  // Null for `submit`.
  bool sees_queue_ = false;
  std::set<std::pair<Verb, std::string>> failed_;  // At its last try.
  // Since the last job that ended with Slurm answering, one was lost or held, or could not do what it chose.
  bool unseen_fault_ = false;
};

TEST(Campaigns, EachEndsDoneOrStoppedWithinItsCaps) {
  const Words asked = split_at('-', environment("PQRSA_SIMULATE").value_or(""));
  const bool chosen = !asked.empty() && asked[0] != "full";
  const u64 first = chosen ? std::stoull(asked[0]) : 0, last = chosen ? std::stoull(asked.back()) : 499;
  Counts counts;
  for (u64 seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("PQRSA_SIMULATE={}", seed));
    SimulatedCampaign(seed, counts, first == last).run();
    ++counts["campaigns"];
  }
  for (const char* event :
       {"preemptions", "refusals", "jobs held by Slurm", "timeouts before acting", "timeouts after acting",
        "lost nodes", "ended: done", "ended: stopped at the cap", "ended: stopped by a job"})
    EXPECT_TRUE(chosen || counts[event] > 0) << event;
  fmt::print("{}\n", to_text(counts));
}

}  // namespace
}  // namespace pqrsa
