#include "campaign/slurm/job_hooks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/machine.h"
#include "base/units.h"
#include "campaign/slurm/slurm_backend.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

Words run_job_hook(const fs::path& folder, Hook hook) try {
  const Campaign campaign = Campaign::read(folder);
  if (link_to_durable(campaign.run, folder.parent_path())) say(campaign.run + " was purged, and is restored");
  const RunView run = RunView::open(campaign.run);
  const OwnJob own(clusters_of(run));
  own.describe(hook);
  const CampaignClass* nodes = campaign.class_of(hook.place);
  if (hook.moment == Hook::kBegin) {
    hook.usable_seconds = std::min(own.usable_seconds(nodes != nullptr ? nodes->limit_seconds : 0),
                                   campaign.max_seconds > 0 ? campaign.max_seconds : INFINITY);
  }
  SlurmBackend site(campaign, run, &own, hook.place);
  const HookResult result = run_hook(site, campaign, hook);
  if (result.error) throw Error(*result.error);
  if (hook.moment == Hook::kEnd) return {};
  if (!result.ranks) throw Error(Status::kStopped, "the run has no work for this job");
  Words flags;
  if (std::isfinite(result.ranks->seconds))
    flags.push_back(fmt::format("--max-time={:.3f}s", result.ranks->seconds));
  // These must leave the top to its own job.
  if (nodes->helper || (nodes->primes && !nodes->tree)) flags.emplace_back("--primes-only");
  return flags;
} catch (const Error& error) {
  // A job that cannot use the durable directory, or restore the run, comes back to try again.
  if (error.status() == Status::kStorage && !hook.cancelled && OwnJob::restarts() < kMostBlindRestarts) {
    say(error);
    OwnJob({}).requeue(0, "");
  }
  throw;
}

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

class TemplateBackend : public SlurmBackend {
 public:
  TemplateBackend(const Campaign& campaign, const RunView& run, const OwnJob& own, const TemplateJob& job)
      : SlurmBackend(campaign, run, &own, ""), job_(job), run_(run), own_(own) {}

 private:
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

  void submit(const Action& action, RunStage /*stage*/) override {
    const std::string& purpose = action.places[0];
    const bool big = purpose == kBigmemPlace;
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
    if (action.seconds > 0) command.push_back(fmt::format("--begin=now+{:.0f}", action.seconds));
    command.push_back(script);
    command.insert(command.end(), job_.arguments.begin(), job_.arguments.end());

    Words variables =
        environment_for_jobs({"SBATCH_ACCOUNT=", "SBATCH_QOS=", "SBATCH_RESERVATION=", "SBATCH_WCKEY="});
    std::erase_if(variables, [](const std::string& entry) {
      return entry.starts_with("PQRSA_KEYGEN_OPTIONS=") || entry.starts_with("PQRSA_SLURM_DIR=");
    });
    variables.insert(variables.end(),
                     {"PQRSA_KEYGEN_OPTIONS=" + shape, "PQRSA_SLURM_DIR=" + own_folder.string()});

    say(fmt::format("submitting {} as {}", script.string(), name));
    const QueuedJob job = submit_job(command, variables, kJobSbatchSeconds);
    record_cluster(run_, job.cluster);
    // Where Slurm names clusters, the new job must be able to find this one's.
    if (!job.cluster.empty()) record_cluster(run_, variable("SLURM_CLUSTER_NAME"));
  }

  const TemplateJob& job_;
  const RunView& run_;
  const OwnJob& own_;
};

HookResult run_template_hook(const TemplateJob& job, Hook hook) {
  const RunView run = RunView::open(job.run);
  const OwnJob own(clusters_of(run));
  own.describe(hook);
  hook.of_template = true;
  hook.place = job.big ? kBigmemPlace : kKeygenPlace;
  hook.follows = hook.restarts > 0 || purpose_of(run.manifest().id, {.name = variable("SLURM_JOB_NAME")});
  if (hook.moment == Hook::kBegin) hook.usable_seconds = own.usable_seconds();
  const Campaign campaign = Campaign::of_templates();
  TemplateBackend site(campaign, run, own, job);
  HookResult result = run_hook(site, campaign, hook);
  if (result.error && *result.error->what() != '\0') throw Error(*result.error);
  return result;
}

}  // namespace

Words begin_job(const fs::path& folder, const std::string& place) {
  return run_job_hook(folder, {.moment = Hook::kBegin, .place = place});
}

void end_job(const fs::path& folder, const std::string& place, Status ranks, bool cancelled) {
  run_job_hook(folder, {.moment = Hook::kEnd, .place = place, .ranks = ranks, .cancelled = cancelled});
}

Words begin_template_job(const TemplateJob& job) {
  const Action ranks = run_template_hook(job, {.moment = Hook::kBegin}).ranks.value();
  Words words = job.arguments;
  if (ranks.seconds < own_max_seconds(words))
    words.insert(std::ranges::find(words, "--"), fmt::format("--max-time={:.0f}s", ranks.seconds));
  if (job.big && !ranks.stands_in) words.insert(words.begin(), "--as-big-node");
  if (!job.big && ranks.stands_in) words.insert(std::ranges::find(words, "--"), "--big-node-wait=0");
  return words;
}

Status end_template_job(const TemplateJob& job, Status ranks, bool warned, bool cancelled) {
  const HookResult result = run_template_hook(
      job, {.moment = Hook::kEnd, .ranks = ranks, .warned = warned, .cancelled = cancelled});
  return result.error ? result.error->status() : Status::kDone;
}

}  // namespace pqrsa
