#include "campaign/slurm/action_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "campaign/slurm/job_script.h"

namespace pqrsa {
namespace {

// For a tree that takes longer than its forecast.
constexpr double kTreeMargin = 1.25;

}  // namespace

void settle_account(SlotUsage& account, const Campaign& campaign, const std::string& place,
                    const JobStatus* job, std::optional<Status> status, std::optional<double> until) {
  const JobStatus said = job != nullptr ? *job : JobStatus();
  account.attempt.clear();
  account.core_seconds += std::max(0.0, until ? *until - account.started : said.seconds + said.beat_seconds) *
                          real(account.cores);
  const CampaignClass* nodes = campaign.class_of(place);
  const bool waiting =
      !said.running && (said.idle || (said.next == Next::kBigNode && nodes != nullptr && !nodes->big));
  double done = 0;
  for (const StageProgress& meter : said.meters)
    done += real(meter.done) / real(std::max<u64>(1, meter.total));
  // A job that failed may have done the same work as the one before it.
  const bool advanced = said.records != 0 && (said.error.empty() || done > account.furthest);
  account.furthest = advanced ? done : std::max(done, account.furthest);
  account.idles = said.idle ? (advanced ? 0 : account.idles) + 1 : 0;
  if (advanced) {
    account.fruitless_jobs = 0;
  } else if (!waiting) {
    ++account.fruitless_jobs;
    account.trouble =
        status ? fmt::format("it ended with status {}; see {}", static_cast<int>(*status), campaign.logs())
               : "it was killed or preempted before it finished any work";
    if (!said.running && status == Status::kStopped)
      account.trouble =
          campaign.max_seconds > 0
              ? "it finished no work in its time; raise time_limit and max_time, or lower task_time"
              : "it finished no work in its time; raise time_limit, or lower task_time";
    if (!said.error.empty()) account.trouble = said.error;
  }
}

// A cap that is too low for the whole key is shared as that key's stages would share it.
double core_hours_for_tree(const Campaign& campaign) {
  const double tree = kTreeMargin * campaign.tree_core_hours;
  return tree == 0
             ? 0
             : tree * std::min(1.0, real(campaign.max_core_hours) / (campaign.search_core_hours + tree));
}

CoreHourAllowance grant_time(const Campaign& campaign, const PlaceAccounts& accounts, RunStage stage,
                             u64 cores, double usable_seconds) {
  if (campaign.max_core_hours == 0) return {usable_seconds};
  double unspent = 3600 * real(campaign.max_core_hours), promised = 0;
  for (const auto& [place, account] : accounts) {
    unspent -= account.core_seconds;
    promised += account.attempt.empty() ? 0 : account.granted_seconds * real(account.cores);
  }
  const double kept = stage == RunStage::kPrimes ? 3600 * core_hours_for_tree(campaign) : 0;
  const double affordable = std::floor((unspent - promised - kept) / real(cores));
  // A shorter job is not worth its start.
  if (affordable >= (std::isfinite(usable_seconds) ? std::clamp(usable_seconds / 100, 1.0, 60.0) : 1))
    return {std::min(usable_seconds, affordable)};
  return {.spent = promised == 0, .left_core_hours = std::max(0.0, unspent / 3600)};
}

std::string about_spent_cap(const Campaign& campaign, const Observation& seen,
                            const CoreHourAllowance& grant) {
  const std::string spent =
      fmt::format("the cap of {} core-hours is spent", format_count(campaign.max_core_hours));
  const char* advice = "raise max_core_hours and submit again";
  if (seen.stage != RunStage::kPrimes) return fmt::format("{}; {}", spent, advice);
  const double share =
      campaign.tree_core_hours == 0 ? 0 : grant.left_core_hours / (kTreeMargin * campaign.tree_core_hours);
  const auto primes = static_cast<u64>(std::min(real(seen.leading_primes), share * real(seen.primes)));
  if (primes < 2) return fmt::format("{}; {}, or see keygen --from", spent, advice);
  return fmt::format(
      "{}, but for what the tree needs; {}, or finish a key of {} with `pqrsa submit NEW --from {} --primes "
      "{} "
      "--max-core-hours {:.0f} --durable DIR{}`",
      spent, advice, format_size(static_cast<u64>(real(seen.key_bytes) / real(seen.primes) * real(primes))),
      shell_word(campaign.run), primes, std::max(1.0, std::floor(grant.left_core_hours)),
      campaign.config.empty() ? "" : " --config " + shell_word(campaign.config));
}

std::pair<Verb, std::string> Action::key() const {
  if (verb == Verb::kSubmit) return {verb, places[0].substr(0, places[0].find('.'))};
  return {verb, verb == Verb::kRecord ? places[0] : (verb == Verb::kRelease ? jobs[0].id : "")};
}

ActionList::ActionList(const Campaign& campaign, const Hook& own, const Observation& seen)
    : campaign_(campaign), own_(own), seen_(seen), accounts_(seen.accounts), entries_(seen.jobs.size()) {
  // It has been requeued and has begun again, or its requeue has failed.
  if (own.is_job() && account(own.place).requeued == own.id) {
    record(own.place, [](SlotUsage& kept) {
      kept.requeued.clear();
      kept.awaited = kept.reserved = false;
    });
  }
  for (QueuedJob job : seen.jobs) {
    if (job.id == own.id && (own.cluster.empty() || job.cluster == own.cluster)) continue;
    const SlotUsage& kept = account(job.place);
    // Slurm shows a job as running or ending for a while after it has settled its affairs.
    if (!job.waits() && job.id == kept.requeued)
      job.state = kept.reserved ? JobState::kHeld : JobState::kPending;
    if (job.state == JobState::kEnding || (job.state == JobState::kRunning && job.id == kept.ended)) continue;
    const bool reserved = kept.reserved && job.is_held();
    if (job.state == JobState::kStuck && !reserved && own.is_job() && !own.of_template &&
        add({.verb = Verb::kRelease, .jobs = {job}}))
      job.state = JobState::kPending;
    (reserved ? reserve_ : jobs_).push_back(std::move(job));
  }
}

bool ActionList::add(Action action) {
  auto failed = seen_.failures.find(action.key());
  // Without the queue, a job could be submitted twice.
  if (failed == seen_.failures.end() && action.verb == Verb::kSubmit)
    failed = seen_.failures.find({Verb::kLook, ""});
  if (failed != seen_.failures.end()) {
    failure_ = failed->second;
    return false;
  }
  actions_.push_back(std::move(action));
  return true;
}

const SlotUsage& ActionList::account(const std::string& place) const {
  static const SlotUsage kBlank;
  const auto found = accounts_.find(place);
  return found == accounts_.end() ? kBlank : found->second;
}

bool ActionList::record(const std::string& place, std::function<void(SlotUsage&)> edit) {
  if (own_.of_template) return true;  // They keep no accounts.
  SlotUsage changed = account(place);
  edit(changed);
  if (changed == account(place)) return true;
  accounts_[place] = std::move(changed);
  return add({.verb = Verb::kRecord, .places = {place}, .edit = std::move(edit)});
}

bool ActionList::is_running(const std::string& place) const {
  return std::ranges::any_of(jobs_, [&](const QueuedJob& job) { return !job.waits() && job.place == place; });
}

bool ActionList::has_pending(const std::string& place) const {
  return std::ranges::any_of(jobs_, [&](const QueuedJob& job) {
    return job.waits() && job.state != JobState::kStuck && job.place == place;
  });
}

bool ActionList::has_others(std::optional<RunStage> stage) const {
  return std::ranges::any_of(jobs_, [&](const QueuedJob& job) {
    // The successor of a stuck job waits for it.
    const bool stuck = job.waits() && std::ranges::any_of(jobs_, [&](const QueuedJob& other) {
                         return other.state == JobState::kStuck && other.place == job.place;
                       });
    const CampaignClass* nodes = campaign_.class_of(job.place);
    return !stuck && (nodes == nullptr || !nodes->helper) &&
           (!stage || campaign_.roles_of(job.place).include(*stage)) &&
           account(job.place).fruitless_jobs < campaign_.give_up_after;
  });
}

bool ActionList::has_dependents() const {
  return std::ranges::count(jobs_, "Dependency", &QueuedJob::reason) != 0;
}

Places ActionList::taken() const {
  Places places;
  for (const QueuedJob& job : jobs_) places.insert(job.place);
  return places;
}

// A job's ID means something only on its own cluster.
ActionList::Jobs ActionList::own_and_running(const std::function<bool(const std::string&)>& awaited) const {
  Jobs jobs{{.id = own_.id}};
  for (const QueuedJob& job : jobs_) {
    if (!job.waits() && job.cluster == own_.cluster && awaited(job.place)) jobs.push_back(job);
  }
  return jobs;
}

bool ActionList::submit(Action action) {
  const Words places = action.places;
  const bool held = action.held;
  const std::string reason = action.jobs.empty() ? "" : "Dependency";
  if (campaign_.max_jobs != 0 && entries_ + places.size() > campaign_.max_jobs) {
    refusal_ = "max_jobs leaves no room in the queue";
    return false;
  }
  if (!add(std::move(action))) {
    refusal_ = failure_;
    return false;
  }
  entries_ += places.size();
  for (const std::string& place : places)
    (held ? reserve_ : jobs_).push_back({.reason = reason, .place = place});
  return true;
}

bool ActionList::add_successor(double seconds) {
  const auto is_own = [&](const std::string& place) { return place == own_.place; };
  const bool queued = has_pending(own_.place) || submit({.verb = Verb::kSubmit,
                                                         .places = {own_.place},
                                                         .jobs = own_and_running(is_own),
                                                         .seconds = seconds});
  record(own_.place, [queued](SlotUsage& kept) {
    kept.awaited = queued;
    kept.refused = !queued;
  });
  if (queued) withdraw_reserve();
  return queued;
}

void ActionList::submit_all(Words places, bool held, bool after_own) {
  if (campaign_.max_jobs != 0 && entries_ < campaign_.max_jobs)
    places.resize(std::min<u64>(places.size(), campaign_.max_jobs - entries_));
  for (const SbatchCall& call : group_places(campaign_, places)) {
    // Slurm starts a job with a range on the nodes that are free, so it waits for those of the search.
    const auto blocks_range = [&, nodes = campaign_.class_of(call.places[0])](const std::string& place) {
      const NodeRoles roles = campaign_.roles_of(place);
      return nodes->range_nodes != 0 && !nodes->primes && roles.primes && !roles.tree;
    };
    // This comes first, since an sbatch that seems to fail may still queue the job.
    for (const std::string& place : call.places) {
      if (held) record(place, [](SlotUsage& kept) { kept.reserved = true; });
    }
    const bool queued = submit({.verb = Verb::kSubmit,
                                .places = call.places,
                                .jobs = after_own ? own_and_running(blocks_range) : Jobs(),
                                .held = held,
                                .array = call.array});
    for (const std::string& place : call.places) {
      if (queued && !held) record(place, [](SlotUsage& kept) { kept.awaited = kept.unseen = true; });
    }
  }
}

// A job that never got as far as its first hook counts against its place, or a broken binary would be queued
// for ever.
bool ActionList::is_barred(const std::string& place) {
  if (account(place).unseen) {
    record(place, [logs = campaign_.logs()](SlotUsage& kept) {
      ++kept.fruitless_jobs;
      kept.awaited = kept.unseen = false;
      kept.trouble = "it ended before pqrsa could run; see " + logs;
    });
  }
  return account(place).fruitless_jobs >= campaign_.give_up_after;
}

void ActionList::fill(RunStage stage, bool leaves) {
  Places busy = taken();
  if (own_.is_job() && !leaves) busy.insert(own_.place);
  const auto held_for = [&](const std::string& place) {
    return std::ranges::find(reserve_, place, &QueuedJob::place);
  };
  // The reserve comes first, since other places may be beyond this node's power to fill.
  const auto lacks_reserve = [&](const std::string& place) {
    return held_for(place) == reserve_.end() || is_barred(place);
  };
  for (const std::string& place :
       reserve_.empty() ? Words() : places_to_fill(campaign_, stage, busy, lacks_reserve)) {
    busy.insert(place);
    QueuedJob job = *held_for(place);
    if (seen_.has_barred_nodes) add({.verb = Verb::kPostpone, .jobs = {job}});
    if (!add({.verb = Verb::kRelease, .jobs = {job}})) {
      refusal_ = failure_;
      continue;
    }
    reserve_.erase(held_for(place));
    job.state = JobState::kPending;
    jobs_.push_back(job);
    record(place, [](SlotUsage& kept) {
      kept.reserved = false;
      kept.awaited = kept.unseen = true;
    });
  }
  submit_all(places_to_fill(campaign_, stage, busy, std::bind_front(&ActionList::is_barred, this)), false,
             leaves);
}

void ActionList::reserve(RunStage stage) {
  const Places busy = taken();
  if (busy.size() != jobs_.size()) return;  // A job has queued its successor, so nodes can submit.
  Words places = places_to_reserve(campaign_, stage, busy);
  std::erase_if(places, [&](const std::string& place) {
    return std::ranges::count(reserve_, place, &QueuedJob::place) != 0;
  });
  submit_all(places, true, false);
}

// The accounts change first, since a job that is cancelled believes them.
bool ActionList::cancel(Jobs& jobs, const std::function<bool(const QueuedJob&)>& unwanted) {
  Action action{Verb::kCancel};
  std::ranges::copy_if(jobs, std::back_inserter(action.jobs), unwanted);
  if (action.jobs.empty()) return true;
  for (const QueuedJob& job : action.jobs) {
    if (campaign_.class_of(job.place) != nullptr && &jobs == &jobs_)
      record(job.place, [](SlotUsage& kept) { kept.awaited = kept.unseen = false; });
  }
  if (!add(action)) return false;
  entries_ -= std::erase_if(jobs, unwanted);
  for (const QueuedJob& job : action.jobs) {
    record(job.place, [id = job.id](SlotUsage& kept) {
      kept.reserved = false;
      if (kept.requeued == id) kept.ended = std::exchange(kept.requeued, "");
    });
  }
  return true;
}

bool ActionList::withdraw(const std::function<bool(const QueuedJob&)>& unwanted) {
  return cancel(jobs_, [&](const QueuedJob& job) { return job.waits() && !job.id.empty() && unwanted(job); });
}

bool ActionList::withdraw_reserve() {
  return cancel(reserve_, [](const QueuedJob&) { return true; });
}

// A job that this list submits has no ID yet, and gets its delay from sbatch.
void ActionList::postpone(const std::string& place, double seconds) {
  for (const QueuedJob& job : jobs_) {
    if (job.waits() && !job.id.empty() && job.place == place)
      add({.verb = Verb::kPostpone, .jobs = {job}, .seconds = seconds});
  }
}

// Slurm kills a job that requeues itself, so the account is written first.
bool ActionList::requeue(std::optional<double> seconds) {
  const auto failed = seen_.failures.find({Verb::kRequeue, ""});
  const bool possible = !own_.dismissed && failed == seen_.failures.end();
  record(own_.place, [possible, held = !seconds, id = own_.id](SlotUsage& kept) {
    kept.requeued = possible ? id : "";
    kept.ended = possible ? "" : id;
    kept.awaited = possible && !held;
    kept.reserved = possible && held;
  });
  if (possible) return add({.verb = Verb::kRequeue, .seconds = seconds.value_or(0), .held = !seconds});
  failure_ = own_.dismissed ? "job " + own_.id + " was cancelled" : failed->second;
  return false;
}

}  // namespace pqrsa
