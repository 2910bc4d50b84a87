#include "campaign/slurm/slurm_backend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "campaign/report/status.h"
#include "campaign/slurm/campaign.h"
#include "campaign/slurm/deferred.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/leases.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/kinds/kinds.h"
#include "storage/run/trusted.h"

namespace pqrsa {
namespace {

std::optional<double> time_among(const Words& lines) {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (const std::optional<double> seconds = slurm_seconds(*line)) return seconds;
  }
  return std::nullopt;
}

u64 count_in_variable(const char* name) {
  return std::strtoull(environment(name).value_or("").c_str(), nullptr, 10);
}

}  // namespace

OwnJob::OwnJob(const ClusterNames& clusters) {
  // One job of an array has the array's own ID, which would name them all.
  const std::optional<std::string> array = environment("SLURM_ARRAY_JOB_ID");
  job_.id = array ? *array + "_" + environment("SLURM_ARRAY_TASK_ID").value_or("")
                  : environment("SLURM_JOB_ID").value_or("");
  if (job_.id.empty()) throw Error(Status::kUsage, "only a Slurm job calls this", "use `pqrsa submit`");
  // Every job is told a cluster's name, but only a site with several takes it back as an option.
  const std::string name =
      environment("SLURM_CLUSTER_NAME").value_or(clusters.size() == 1 ? *clusters.begin() : "");
  if (clusters.contains(name)) job_.cluster = name;
}

u64 OwnJob::restarts() { return count_in_variable("SLURM_RESTART_COUNT"); }

Words OwnJob::ask(const Words& command) const {
  try {
    return ask_slurm(job_.cluster, command);
  } catch (const Error&) {
    return {};
  }
}

Words OwnJob::field(const std::string& format) const {
  return ask({"squeue", "--noheader", "--jobs=" + job_.id, "--format=" + format});
}

double OwnJob::usable_seconds(double asked_seconds) const {
  const double to_end = real(count_in_variable("SLURM_JOB_END_TIME")) - unix_seconds();
  const double left =
      time_among(field("%L")).value_or(to_end > 0 ? to_end : (asked_seconds > 0 ? asked_seconds : INFINITY));
  return left > 240 ? left - 60 : std::floor(left * 3 / 4) + 1;
}

std::optional<double> OwnJob::limit_seconds() const { return time_among(field("%l")); }

std::string OwnJob::script() const {
  const std::string mark = "script=";
  for (const std::string& line : field(mark + "%o")) {
    if (line.starts_with(mark)) return line.substr(mark.size());
  }
  return "";
}

void OwnJob::describe(Hook& hook) const {
  hook.id = job_.id;
  hook.cluster = job_.cluster;
  hook.attempt = slurm_attempt();
  hook.restarts = restarts();
  hook.nodes = std::max<u64>(1, count_in_variable("SLURM_JOB_NUM_NODES"));
  if (hook.moment != Hook::kEnd) return;
  const auto is_ending = [](const std::string& line) { return line == "COMPLETING" || line == "CANCELLED"; };
  hook.cancelled = hook.cancelled || std::ranges::any_of(field("%T"), is_ending);
  hook.dismissed = hook.cancelled && is_dismissed();
}

std::string OwnJob::detail(const std::string& name) const {
  for (const std::string& line : ask({"scontrol", "show", "job", job_.id})) {
    const u64 at = (" " + line).find(" " + name + "=");
    if (at == std::string::npos) continue;
    const std::string rest = line.substr(at + name.size() + 1);
    return rest.substr(0, rest.find(' '));
  }
  return "";
}

// Of a cancelled job: whether a person meant to end it, rather than a preemption, its limit or a requeue.
bool OwnJob::is_dismissed() const {
  const std::string preempted = detail("PreemptTime");
  return detail("Restarts") == std::to_string(restarts()) && (preempted.empty() || preempted == "None") &&
         detail("Reason") != "TimeLimit";
}

// Without ARRAY_TASKS, the mail would be about the whole array.
void OwnJob::mail_at_end(const std::string& name) const {
  const bool in_array = job_.id.find('_') != std::string::npos;
  ask_slurm(job_.cluster, {"scontrol", "update", "JobId=" + job_.id,
                           in_array ? "MailType=END,FAIL,ARRAY_TASKS" : "MailType=END,FAIL"});
  ask({"scontrol", "update", "JobId=" + job_.id, "JobName=" + name});
}

void OwnJob::restart(const std::string& verb) const {
  std::signal(SIGTERM,
              SIG_IGN);  // For scontrol too, which Slurm would otherwise kill before it has answered.
  say("requeueing job " + job_.id);
  try {
    ask_slurm(job_.cluster, {"scontrol", verb, job_.id});
  } catch (const Error& error) {  // A preemption may have requeued it already.
    if (std::string_view(error.what()).find("pending execution") == std::string::npos) throw;
  }
}

void OwnJob::requeue(double seconds, const std::string& excluded) const {
  restart("requeue");
  try {
    if (seconds > 0 || !excluded.empty()) postpone_job(job_, seconds, excluded);
  } catch (const Error& error) {  // It only begins too soon.
    say(error.what());
  }
}

void OwnJob::requeue_held() const { restart("requeuehold"); }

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
  if (seen.stage == RunStage::kBigNode)
    seen.big_node_wait_seconds = run_status(run_, false).big_node_wait_seconds;
  if (campaign_.folder.empty()) {
    seen.others_alive = !living_jobs(run_.dir()).empty();
    return seen;
  }
  seen.accounts = read_accounts(campaign_.folder);
  if (seen.stage == RunStage::kDone) {
    seen.mailed = file_exists(campaign_.folder / kMailedFile);
    seen.has_deferred = has_deferred(campaign_.folder);
  }
  if (seen.stage == RunStage::kPrimes && campaign_.max_core_hours != 0) {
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

void SlurmBackend::submit(const Action& action, RunStage stage) {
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
