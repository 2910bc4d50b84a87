#include "campaign/slurm/slurm_backend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/report/status.h"
#include "campaign/slurm/deferred.h"
#include "campaign/slurm/slot_allocation.h"
#include "engine/scheduling/liveness.h"
#include "engine/scheduling/notices.h"
#include "jobs/keygen/known_hints.h"
#include "jobs/kinds/kinds.h"
#include "storage/run/cleanup.h"

namespace pqrsa {

std::vector<QueuedJob> jobs_of_run(const RunView& run, const std::vector<QueuedJob>& all) {
  std::vector<QueuedJob> jobs;
  for (const QueuedJob& job : all) {
    if (const auto place = purpose_of(run.manifest().id, job)) jobs.emplace_back(job).place = *place;
  }
  return jobs;
}

std::shared_ptr<void> SlurmBackend::lock() {
  return own_ == nullptr || campaign_.folder.empty() ? nullptr
                                                     : std::make_shared<CampaignLock>(campaign_.folder);
}

Observation SlurmBackend::look() {
  Observation seen{.stage = stage_of(run_),
                   .unix_seconds = unix_seconds(),
                   .has_barred_nodes = !barred_hosts(run_.dir()).empty(),
                   .makes_key = kind_of(run_).makes_key()};
  if (seen.stage == Stage::kBigNode)
    seen.big_node_wait_seconds = run_status(run_, false).big_node_wait_seconds;
  if (campaign_.folder.empty()) {
    seen.others_alive = !living_jobs(run_.dir()).empty();
    return seen;
  }
  seen.accounts = read_accounts(campaign_.folder);
  if (seen.stage == Stage::kDone) {
    seen.mailed = file_exists(campaign_.folder / kMailedFile);
    seen.has_deferred = has_deferred(campaign_.folder);
  }
  if (seen.stage == Stage::kPrimes && campaign_.max_core_hours != 0) {
    const KeyLayout layout = KeyLayout::of(run_);
    seen.key_bytes = layout.params.key_bytes();
    seen.primes = layout.params.primes;
    seen.leading_primes = leading_primes(layout);
  }
  return seen;
}

std::optional<JobStatus> SlurmBackend::status_of(const std::string& attempt) {
  for (const auto read : {read_recent_statuses, read_job_statuses}) {
    const std::vector<JobStatus> jobs = attempt.empty() ? std::vector<JobStatus>() : read(run_.dir());
    const auto found = std::ranges::find(jobs.rbegin(), jobs.rend(), attempt, &JobStatus::slurm_attempt);
    if (found != jobs.rend()) return *found;
  }
  return std::nullopt;
}

std::vector<QueuedJob> SlurmBackend::queue() { return jobs_of_run(run_, queued_jobs(clusters_of(run_))); }

// The nodes that the place's jobs must avoid, as Slurm takes them. Empty unless some are barred. sbatch
// refuses a name that is not one of its cluster's nodes.
std::string SlurmBackend::exclusion(const std::string& place) {
  const CampaignClass* nodes = campaign_.class_of(place);
  if (nodes == nullptr) return "";
  if (!barred_nodes_.contains(nodes->clusters)) {
    const auto barred = barred_hosts(run_.dir());
    std::set<std::string> names;
    try {
      const bool asks = !barred.empty() && nodes->clusters.find(',') == std::string::npos;
      for (const SlurmNode& node : asks ? slurm_nodes(nodes->clusters) : std::vector<SlurmNode>()) {
        if (barred.contains(node.name)) names.insert(node.name);
      }
    } catch (const Error& error) {  // A job that may get a barred node is better than none.
      say(error.what());
    }
    barred_nodes_[nodes->clusters] = fmt::format("{}", fmt::join(names, ","));
  }
  const std::string& barred = barred_nodes_.at(nodes->clusters);
  return barred.empty() || nodes->excluded.empty() ? barred : nodes->excluded + "," + barred;
}

void SlurmBackend::submit(const Action& action, Stage stage) {
  const CampaignClass& nodes = *campaign_.class_of(action.places[0]);
  Words options, ids;
  if (action.held) options.emplace_back("--hold");
  if (action.seconds > 0) options.push_back(fmt::format("--begin=now+{:.0f}", std::ceil(action.seconds)));
  if (const std::string excluded = exclusion(action.places[0]); !excluded.empty())
    options.push_back("--exclude=" + excluded);
  // A job's ID means something only on its own cluster.
  const bool beside_own =
      !action.jobs.empty() && (nodes.clusters.empty() || own_->cluster().empty() ||
                               std::ranges::count(split_at(',', nodes.clusters), own_->cluster()) != 0);
  for (const QueuedJob& job : action.jobs) ids.push_back(job.id);
  if (beside_own) options.push_back(fmt::format("--dependency=afterany:{}", fmt::join(ids, ":")));
  const std::string clusters = beside_own && !own_->cluster().empty() ? own_->cluster() : nodes.clusters;
  if (!clusters.empty()) options.push_back("--clusters=" + clusters);
  const QueuedJob job =
      submit_job(sbatch_command(campaign_, run_.manifest().id, {action.places, action.array}, stage, options),
                 campaign_.environment, own_ != nullptr ? kJobSbatchSeconds : kSlurmTimeoutSeconds);
  record_cluster(run_,
                 job.cluster.empty() ? nodes.clusters.substr(0, nodes.clusters.find(',')) : job.cluster);
}

void SlurmBackend::perform(const Action& action, const Observation& seen) {
  const std::string message = action.error ? action.error->what() : "";
  switch (action.verb) {
    case Verb::kSubmit:
      return submit(action, seen.stage);
    case Verb::kCancel:
      return cancel_jobs(action.jobs);
    case Verb::kRelease:
      return release_job(action.jobs[0]);
    case Verb::kPostpone:
      return postpone_job(action.jobs[0], action.seconds, exclusion(action.jobs[0].place));
    case Verb::kRequeue:
      return action.held ? own_->requeue_held() : own_->requeue(action.seconds, exclusion(place_));
    case Verb::kMail:
      own_->mail_at_end(job_name(run_.manifest().id, run_.manifest().job + "-is-done"));
      return replace_text(campaign_.folder / kMailedFile, own_->id() + "\n", Access::kUmask);
    case Verb::kSubmitDeferred:
      return submit_deferred(campaign_.folder);
    case Verb::kRecord:
      return SlotUsage::change(campaign_.folder, action.places[0], action.edit);
    case Verb::kStopRun:
      post_stop(run_.dir(), message);
      return forget_submit_environment(run_.dir());
    default:
      return say(message);
  }
}

}  // namespace pqrsa
