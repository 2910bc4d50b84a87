#include "cluster/template_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/machine.h"
#include "base/units.h"
#include "cluster/campaign.h"
#include "cluster/own_job.h"
#include "cluster/sequel.h"
#include "engine/liveness.h"

namespace pqrsa {
namespace {

constexpr double kPauseSeconds = 1;

std::string variable(const char* name) { return environment(name).value_or(""); }

// The user's --max-time among a template's arguments. The last one counts.
double own_max_seconds(const Words& words) {
  const std::string flag = "--max-time";
  double seconds = 0;
  for (u64 i = 0; i < words.size() && words[i] != "--"; ++i) {
    if (words[i].starts_with(flag + "=")) seconds = parse_duration(words[i].substr(flag.size() + 1));
    if (words[i] == flag && i + 1 < words.size()) seconds = parse_duration(words[i + 1]);
  }
  return seconds > 0 ? seconds : INFINITY;
}

class HandOvers {
 public:
  explicit HandOvers(const TemplateJob& job)
      : job_(job), run_(RunView::open(job.run)), own_(clusters_of(run_)) {}

  Words begin() {
    const Stage stage = stage_of(run_);
    // Only the user's own sbatch lifts a stop.
    if (follows() && stage == Stage::kStopped)
      throw Error(Status::kStopped, "the run is stopped", "submit it again to continue");
    if (job_.big) withdraw({"fallback"});
    // A job that was requeued for want of the other template asks once more, and then does that work itself.
    const bool stands_in =
        OwnJob::restarts() > 0 && !is_over(stage) && !duties().include(stage) && !call_other().empty();
    Words words = job_.arguments;
    if (const double seconds = own_.usable_seconds(); seconds < own_max_seconds(words))
      words.insert(std::ranges::find(words, "--"), fmt::format("--max-time={:.0f}s", seconds));
    if (job_.big && !stands_in) words.insert(words.begin(), "--as-big-node");
    if (!job_.big && stands_in) words.insert(std::ranges::find(words, "--"), "--big-node-wait=0");
    return words;
  }

  Status end(Status ranks, bool warned, bool cancelled) {
    const Stage stage = stage_of(run_);
    const std::optional<JobStatus> job = status_of_attempt(run_, slurm_attempt());
    // A signal that comes before the ranks can catch it kills them, and is still only a request to stop.
    const bool failed = ranks != Status::kStopped && (!warned || ranks == Status::kRejected ||
                                                      ranks == Status::kUsage || ranks == Status::kStorage);
    const bool fruitless = !warned && !(job && (job->records != 0 || job->idle));
    const bool struck = failed || (fruitless && duties().include(stage));
    const Sequel sequel = decide(run_, {.stage = stage, .duties = duties(), .strikes = struck ? 1U : 0U});
    if (stage == Stage::kDone) {
      withdraw({"bigmem", "fallback"});
      // The user's own job may have been refused, as for a damaged key or --force.
      return !follows() && (ranks == Status::kUsage || ranks == Status::kRejected) ? ranks : Status::kDone;
    }
    if (failed) {
      throw Error(ranks,
                  fmt::format("the job failed with status {}, and is not requeued", static_cast<int>(ranks)),
                  "submit it again to continue");
    }
    if (sequel.step == Step::kFinish || cancelled || own_.is_cancelled()) return Status::kStopped;
    if (sequel.step == Step::kGiveUp)
      throw Error(Status::kStopped, "this job finished no work in its time, and is not requeued",
                  "submit it with a longer --time");
    sequel.step == Step::kGoOn ? go_on() : hand_over(sequel, fruitless && OwnJob::restarts() > 0);
    return Status::kDone;
  }

 private:
  // Whether a job, and not the user, has queued this one.
  bool follows() const {
    return OwnJob::restarts() > 0 || purpose_of(run_.manifest().id, {.name = variable("SLURM_JOB_NAME")});
  }

  Duties duties() const { return {.primes = !job_.big, .tree = !job_.big, .big = job_.big}; }

  std::string requeue(double seconds) const {
    return persist(kSlurmTries, kPauseSeconds, [&](bool) { own_.requeue(seconds, ""); });
  }

  void go_on() {
    const std::string failure = requeue(0);
    if (!failure.empty() && !submit(job_.big ? "bigmem" : "keygen", 0).empty()) give_up(failure);
  }

  // `stood_in_vain` says that requeueing has been tried, and brought no work.
  void hand_over(const Sequel& sequel, bool stood_in_vain) {
    std::string failure = call_other();
    if (failure.find("nvalid partition") != std::string::npos && !job_.big) {
      throw Error(Status::kUsage, strand(run_, failure, has_others()).what(),
                  "name the large-memory partition in PQRSA_BIGMEM_OPTIONS, or add --big-node-wait 0; then "
                  "submit again");
    }
    const bool called = failure.empty();
    if (called && sequel.step == Step::kAwaitBig) failure = submit("fallback", sequel.delay_seconds);
    if (failure.empty()) return;
    if ((called || !stood_in_vain) && requeue(called ? sequel.delay_seconds : 0).empty()) return;
    if (!called) give_up(failure);
  }

  [[noreturn]] void give_up(const std::string& failure) const {
    throw strand(run_, "no job could be queued to follow: " + failure, has_others());
  }

  bool has_others() const { return !living_jobs(run_.dir()).empty(); }

  std::string call_other() { return submit(job_.big ? "keygen" : "bigmem", 0); }

  // The run's other jobs that have not begun, for these purposes.
  std::vector<QueuedJob> waiting(const std::set<std::string>& purposes) const {
    std::vector<QueuedJob> jobs = queued_jobs(clusters_of(run_));
    std::erase_if(jobs, [&](const QueuedJob& job) {
      return !job.waits() || job.id == own_.id() ||
             !purposes.contains(purpose_of(run_.manifest().id, job).value_or(""));
    });
    return jobs;
  }

  void withdraw(const std::set<std::string>& purposes) const {
    persist(1, 0, [&](bool) { cancel_jobs(waiting(purposes)); });
  }

  // So that a run which is handed back gets the nodes that the user first asked for.
  std::string keygen_options(bool with_cluster) const {
    std::string shape = variable("PQRSA_KEYGEN_OPTIONS");
    if (!shape.empty() || job_.big) return shape;
    for (const auto& [option, name] : {std::pair("partition", "SLURM_JOB_PARTITION"),
                                       {"nodes", "SLURM_JOB_NUM_NODES"},
                                       {"cpus-per-task", "SLURM_CPUS_PER_TASK"},
                                       {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                       {"mem", "SLURM_MEM_PER_NODE"},
                                       {"mem-per-cpu", "SLURM_MEM_PER_CPU"},
                                       {"clusters", with_cluster ? "SLURM_CLUSTER_NAME" : ""}}) {
      if (!variable(name).empty()) shape += fmt::format("--{}={} ", option, variable(name));
    }
    if (const std::optional<double> seconds = own_.limit_seconds())
      shape += fmt::format("--time={:.0f}", std::ceil(*seconds / 60));
    return shape;
  }

  // Queues a template, unless such a job is queued. Returns why that failed, or nothing.
  std::string submit(const std::string& purpose, double delay_seconds) const {
    const bool big = purpose == "bigmem";
    const std::string name = job_name(run_.manifest().id, purpose),
                      file = big ? "bigmem.sbatch" : "keygen.sbatch";
    const Words big_options = split_at_spaces(variable("PQRSA_BIGMEM_OPTIONS"));
    const bool big_is_elsewhere = std::ranges::any_of(big_options, [](const std::string& word) {
      return word.starts_with("-M") || word.starts_with("--cluster");
    });
    const std::string shape = keygen_options(big_is_elsewhere);
    // The user's own edited copy comes first.
    const fs::path own_folder =
        environment("PQRSA_SLURM_DIR").value_or(fs::path(own_.script()).parent_path());
    const fs::path script = (file_exists(own_folder / file) ? own_folder : job_.templates) / file;

    Words command{"sbatch", "--parsable", "--job-name=" + name, "--dependency=singleton"};
    for (const auto& [option, value] : {std::pair("clusters", own_.cluster()),
                                        {"account", variable("SLURM_JOB_ACCOUNT")},
                                        {"mail-user", own_.detail("MailUser")},
                                        {"mail-type", own_.detail("MailType")}}) {
      if (!value.empty()) command.push_back(fmt::format("--{}={}", option, value));
    }
    for (const std::string& word : big ? big_options : split_at_spaces(shape)) command.push_back(word);
    if (delay_seconds > 0) command.push_back(fmt::format("--begin=now+{:.0f}", delay_seconds));
    command.push_back(script);
    command.insert(command.end(), job_.arguments.begin(), job_.arguments.end());

    Words variables =
        environment_for_jobs({"SBATCH_ACCOUNT=", "SBATCH_QOS=", "SBATCH_RESERVATION=", "SBATCH_WCKEY="});
    std::erase_if(variables, [](const std::string& entry) {
      return entry.starts_with("PQRSA_KEYGEN_OPTIONS=") || entry.starts_with("PQRSA_SLURM_DIR=");
    });
    variables.insert(variables.end(),
                     {"PQRSA_KEYGEN_OPTIONS=" + shape, "PQRSA_SLURM_DIR=" + own_folder.string()});

    return persist(kSlurmTries, kPauseSeconds, [&](bool) {
      const std::vector<QueuedJob> queued = waiting({purpose});
      if (std::ranges::count(queued, JobState::kStuck, &QueuedJob::state) != std::ssize(queued))
        return say(name + " is already queued");
      cancel_jobs(queued);
      std::set<std::string> known_ids;
      for (const QueuedJob& job : queued_jobs(clusters_of(run_))) known_ids.insert(job.id);
      say(fmt::format("submitting {} as {}", script.string(), name));
      const QueuedJob job = submit_job(command, variables, kJobSbatchSeconds, clusters_of(run_), known_ids);
      record_cluster(run_, job.cluster);
      // Where Slurm names clusters, the new job must be able to find this one's.
      if (!job.cluster.empty()) record_cluster(run_, variable("SLURM_CLUSTER_NAME"));
    });
  }

  const TemplateJob& job_;
  RunView run_;
  OwnJob own_;
};

}  // namespace

Words begin_template_job(const TemplateJob& job) { return HandOvers(job).begin(); }

Status end_template_job(const TemplateJob& job, Status ranks, bool warned, bool cancelled) {
  return HandOvers(job).end(ranks, warned, cancelled);
}

}  // namespace pqrsa
