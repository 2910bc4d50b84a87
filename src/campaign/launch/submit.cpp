#include "campaign/launch/submit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/forecast/key_use_forecast.h"
#include "campaign/forecast/rates.h"
#include "campaign/launch/path_checks.h"
#include "campaign/launch/run_access.h"
#include "campaign/report/conditions.h"
#include "campaign/settings/options.h"
#include "campaign/slurm/job_script.h"
#include "campaign/slurm/submission.h"
#include "engine/scheduling/job_status.h"
#include "jobs/check/check.h"
#include "jobs/key_use/key_use.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/kinds/kinds.h"
#include "jobs/multiply/multiply.h"
#include "mpi/resources.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

// Whether a class puts a value of its own in place of this setting's.
bool overrides(const NodeClass& nodes, const std::string& name) {
  const SlurmSettings& words = nodes.words;
  const std::map<std::string, bool> own{{"partition", !words.partition.empty()},
                                        {"account", !words.account.empty()},
                                        {"qos", !words.qos.empty()},
                                        {"constraint", !words.constraint.empty()},
                                        {"modules", !words.modules.empty()},
                                        {"launcher", !words.launcher.empty()},
                                        {"local", !nodes.local.empty()},
                                        {"local_size", nodes.local_bytes != 0},
                                        {"task_time", nodes.task_seconds.has_value()}};
  return own.contains(name) && (own.at(name) || !value_of(words.options, name).empty());
}

// Why a setting would do nothing, and what to do instead. Empty if it does something.
std::pair<std::string, std::string> objection(const Invocation& invocation, const Option& option,
                                              const std::string& job, bool forecast) {
  const std::string& name = option.name;
  const GivenValue& value = invocation.given.at(name);
  const std::vector<NodeClass>& classes = invocation.classes;
  if (option.value.name.empty() && value.text != "true") return {};
  if (name == "init_only")
    return {"would submit no job", "use --dry-run, or give it to the command without submit"};
  if (name == "as_big_node")
    return {"is set by submit, for each job", R"(give that node's class stages = ["big"])"};
  if (name == "primes_only")
    return {"is set by submit, for each job", R"(give a class stages = ["primes"], or use `pqrsa stop`)"};
  if (name == "node_class" && !classes.empty())
    return {"is set by submit, for each job", "rename the [nodes.NAME] section"};
  if (name == "local" && !value.text.starts_with('/'))
    return {"is a folder on other nodes, so it needs a full path",
            "begin it with /, or leave it out for each job's TMPDIR"};
  if (value.origin != option.flag()) return {};
  if (name == "bandwidth" || name == "node_bandwidth")
    return {"only informs a forecast", "give it to `pqrsa plan`"};
  if ((name == "quota" || name == "max_files") && !forecast)
    return {"cannot be checked for this kind of job", "leave it out; --scratch bounds a run's disk"};
  if (!classes.empty() &&
      std::ranges::all_of(classes, [&](const auto& nodes) { return overrides(nodes, name); }))
    return {"would reach no job, since every class of nodes sets its own", "change it in the config"};
  if (!value_of(invocation.cluster.words.options, name).empty())
    return {"is also in sbatch_options", "keep one of them"};
  const bool continues = invocation.command == "submit" || invocation.command == "resume";
  if ((option.scope == Scope::kKey || option.scope == Scope::kLayout) && continues &&
      !kind_named(job).makes_key() && !invocation.given.contains("users"))
    return {fmt::format("cannot change a run of {}", job), "leave it out, or name a new run"};
  return {};
}

// Each setting reaches the run or its jobs, or is refused here. A config also serves other commands and other
// runs, so its keys for those pass. `job` is the kind of run, and `forecast` whether its size is known
// beforehand.
void refuse_idle_settings(const Invocation& invocation, const std::string& job, bool forecast) {
  for (const auto& [name, value] : invocation.given) {
    const auto [problem, hint] = objection(invocation, *find_option(name), job, forecast);
    if (!problem.empty()) throw Error(Status::kUsage, value.origin + " " + problem, hint);
  }
}

// Those for `pqrsa resume`, with their values.
std::map<std::string, std::string> flags_for_jobs(const Given& given) {
  std::map<std::string, std::string> flags;
  for (const auto& [name, value] : given) {
    const Option& option = *find_option(name);
    if ((option.scope != Scope::kJob && option.scope != Scope::kRun) || name == "unattended") continue;
    if (!option.value.name.empty())
      flags[option.flag()] = name == "seed_file" ? fs::absolute(value.text).string() : value.text;
    if (option.value.name.empty() && value.text == "true") flags[option.flag()] = "";
  }
  return flags;
}

// Says which of the user's variables for sbatch play no part.
void mention_ignored_variables() {
  Words names = environment_without({""}, {"SBATCH_", "SLURM_CLUSTERS="});
  for (std::string& name : names) name.resize(name.find('='));
  if (!names.empty())
    say(fmt::format("submit ignores {}; put what the jobs need in sbatch_options", fmt::join(names, ", ")));
}

// For a forecast of nodes whose memory is left to Slurm.
constexpr u64 kUsualCoreBytes = 2 * kGiB;

// If there is none, it says why. A small run is not worth long measuring, and no run is held up for want of a
// forecast.
std::optional<Forecast> quick_forecast(Proposal proposal) {
  try {
    const u64 key_bytes = proposal.params.key_bytes();
    Settings here = with_resources({});
    here.memory_bytes = std::min(here.memory_bytes, std::max(8 * kMiB, 64 * key_bytes));
    for (NodeClass& nodes : proposal.cluster.classes) {
      if (proposal.memory(nodes).bytes == 0) nodes.memory_bytes = nodes.cores * kUsualCoreBytes;
    }
    RateSource source(here, false, std::clamp(real(key_bytes) / real(kMiB), 0.01, 5.0));
    return Forecast::of(proposal, source.rates_for(proposal));
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    say(fmt::format("the run has no forecast to be compared with: {}", error.what()));
    return std::nullopt;
  }
}

const JobKind& submitted_kind(const Invocation& invocation, const std::optional<RunView>& run) {
  if (run) return kind_of(*run);
  const std::string& command = invocation.command;
  return kind_named(command == "submit" ? kKeygenJob : (command == "repair" ? kCheckJob : command));
}

// The job whose size is known before its run is made, or after.
std::optional<Proposal> proposal_for(const Invocation& invocation, const Choices& choices,
                                     const std::optional<RunView>& run) {
  const JobKind& kind = submitted_kind(invocation, run);
  Proposal proposal{.settings = run ? settings_for(*run, invocation) : choices.settings,
                    .cluster = choices.cluster};
  if (kind.makes_key()) {
    if (!run && (!is_sized(invocation.given) || invocation.given.contains("from") || choices.users != 0))
      return std::nullopt;
    proposal.params = run ? KeyLayout::of(*run).params : choices.key;
    proposal.params.validate();
  } else if (kind.key) {
    proposal.work = kind.needs_secret_key() ? JobWork::kPrivate : JobWork::kPublic;
    proposal.params =
        read_key_info(run ? run->manifest().params.as<KeyUse>().key : invocation.argument("--key")).params;
  } else {
    return std::nullopt;
  }
  return proposal;
}

SharedWork shared_work(const JobKind& kind, bool for_users) {
  if (kind.makes_key()) return for_users ? SharedWork::kAll : SharedWork::kPrimes;
  if (kind.key) return kind.needs_secret_key() ? SharedWork::kRoots : SharedWork::kNone;
  return kind.name == kMultiplyJob ? SharedWork::kNone : SharedWork::kAll;
}

// Decides which jobs the run gets. With no proposal, nothing shows that a job below nodes_per_job would have
// room for the tiles that files cannot take.
void choose_jobs(Submission& submission, SharedWork shared, const Settings& settings,
                 std::optional<Proposal> proposal, const std::optional<Forecast>& forecast) {
  Cluster& cluster = submission.cluster;
  const bool uses_big_node =
      shared == SharedWork::kPrimes || (forecast   ? forecast->big_node && forecast->big_node->used
                                        : proposal ? require_fit(*proposal).needs_big_node
                                                   : shared == SharedWork::kNone && settings.big_levels != 0);
  if (proposal) proposal->uses_big_node = uses_big_node;
  const NodeClass& top = cluster.top_class();
  const bool files_will_do = settings.scratch_bytes == 0 && settings.exchange != "mpi";
  // Under a budget, the job that has the top takes all the roots.
  if (shared == SharedWork::kRoots && settings.scratch_bytes != 0) shared = SharedWork::kNone;
  cluster.classes = cluster.job_classes(
      shared, proposal ? least_top_nodes(*proposal)
                       : std::clamp(files_will_do ? 1 : top.nodes_per_job, top.min_nodes, top.top_nodes()));
  if (uses_big_node) return;
  std::erase_if(cluster.classes, std::mem_fn(&NodeClass::big));
  submission.flags["--big-node-wait"] = "0";  // The run may remember a big_memory.
}

// A dry run may be far from Slurm.
void ask_admission(const Submission& submission, bool dry) {
  try {
    require_admission(submission);
  } catch (const Error& error) {
    if (!dry || !is_silence(error.what())) throw;
    say(fmt::format("Slurm has not judged these scripts: {}", error.what()));
  }
}

// The first half of `submit`, and all of a dry run.
struct Examination {
  Submission submission;
  std::optional<Proposal> proposal;
  std::optional<Forecast> forecast;
  std::string scripts;
  std::optional<Deferred> deferred;  // If the run cannot be made yet,
  Commitment commitment;             // or else this.
};

fs::path require_durable(const Invocation& invocation, const fs::path& dir) {
  if (dir.empty())
    throw Error(Status::kUsage, "a submitted job needs a run",
                "add --run DIR, on the filesystem that all nodes share");
  for (const auto& [name, value] : invocation.arguments) {
    if (value == "-" || (name != "--config" && is_stream(value)))
      throw Error(Status::kUsage, "a submitted job cannot use a pipe", "name a file for " + name);
  }
  fs::path durable =
      invocation.settings.durable_dir.empty() ? durable_of(dir) : invocation.settings.durable_dir;
  if (!durable.empty()) return durable;
  throw Error(Status::kUsage, "submit needs a durable directory, for what a purge of the run must not take",
              "add --durable DIR, on storage that is kept and that the nodes can write");
}

Examination examine_submission(const Invocation& invocation, const Preparation& prepare) {
  Choices choices = invocation;
  const NodeClass one_node{.cores = std::max<u64>(1, choices.settings.threads)};
  choices.cluster =
      with_classes(choices.cluster, invocation.classes.empty() ? std::vector{one_node} : invocation.classes);
  choices.cluster.validate();
  const fs::path dir = invocation.argument(invocation.has("--run") ? "--run" : "RUN"),
                 durable = require_durable(invocation, dir);
  const std::optional<RunView> existing = look_for_run(dir, invocation);
  check_seed_for_submit(dir, existing && !existing->purged() && kind_of(*existing).makes_key(),
                        choices.settings.seed_file, durable);
  const std::optional<Deferred> deferred = deferral_of(invocation, dir, durable);
  const std::optional<Proposal> proposal =
      deferred ? std::nullopt : proposal_for(invocation, choices, existing);
  refuse_idle_settings(invocation, existing ? existing->manifest().job : kKeygenJob, proposal || deferred);
  if (proposal) require_fit(*proposal);
  if (proposal && proposal->work == JobWork::kKeygen && choices.cluster.quota_bytes != 0 &&
      !can_be_made_and_used(*proposal))
    say("warning: this key can be made here, but not used\nhint: `pqrsa plan` names the largest key that "
        "can");
  Submission submission{
      choices.cluster,
      fs::absolute(dir).lexically_normal(),
      fs::weakly_canonical(fs::absolute(durable)),
      flags_for_jobs(invocation.given),
      proposal && proposal->work == JobWork::kKeygen && !proposal->params.dummy,
      invocation.has("--config") ? fs::absolute(invocation.argument("--config")) : fs::path(),
      choices.settings.max_seconds};
  share_cap(submission, invocation);
  const SharedWork shared =
      shared_work(submitted_kind(invocation, existing), !existing && choices.users != 0);
  const bool weighs_big_node =
      proposal && shared != SharedWork::kPrimes && choices.cluster.big_class() != nullptr;
  const std::optional<Forecast> forecast = weighs_big_node ? quick_forecast(*proposal) : std::nullopt;
  choose_jobs(submission, shared, existing ? settings_for(*existing, invocation) : choices.settings, proposal,
              forecast);
  const std::string scripts = preview(submission);
  if (deferred) check_outputs(invocation);
  const Commitment commitment = deferred ? Commitment() : prepare(false);
  ask_admission(submission, invocation.has("--dry-run"));
  mention_ignored_variables();
  return {submission, proposal, forecast, scripts, deferred, commitment};
}

// A new run keeps its forecast, and a search under a cap must know what the tree will need.
void add_forecast(Examination& examined, const RunView& run) {
  Submission& submission = examined.submission;
  const bool is_new = read_recent_statuses(run.records_dir()).empty();
  const bool is_capped =
      submission.has_primes && submission.cluster.max_core_hours != 0 && stage_of(run) != RunStage::kDone;
  if (examined.proposal && !examined.forecast && (is_new || is_capped))
    examined.forecast = quick_forecast(*examined.proposal);
  if (!examined.forecast) return;
  if (is_new)
    replace_text(run.durable_dir() / kForecastFile, Document(*examined.forecast).text(2) + "\n",
                 Access::kUmask);
  for (const Forecast::Stage& stage : examined.forecast->stages) {
    const bool searches = stage.stage == "primes" || stage.stage == "confirm";
    if (is_capped) (searches ? submission.search_core_hours : submission.tree_core_hours) += stage.core_hours;
  }
}

}  // namespace

Status submit_command(const Invocation& invocation, const Preparation& prepare) {
  Examination examined = examine_submission(invocation, prepare);
  const std::string after = invocation.argument("--after");
  if (invocation.has("--dry-run")) {
    if (examined.deferred) say(fmt::format("it would wait for {}, and its jobs would be sized then", after));
    fmt::print("{}", examined.scripts);
    return Status::kDone;
  }
  if (examined.deferred) {
    if (!defer(*examined.deferred)) return submit_command(invocation, prepare);
    fmt::print("the job that finishes {} will submit this\nstatus: pqrsa status {}\n", after,
               shell_word(examined.deferred->run));
    return Status::kDone;
  }
  const PreparedRun prepared = examined.commitment();
  const TrustedRun& run = prepared.run;
  is_finished(prepared);
  link_to_durable(run.dir(), examined.submission.durable_dir);
  run.keep_seed_in_durable();
  add_forecast(examined, run);
  defer_after_repair(invocation, examined.submission);
  fmt::print("{}", submit(examined.submission));
  if (const std::optional<Deferred> deferred = Deferred::of(run.dir()); deferred && !after.empty())
    deferred->discard();
  return Status::kDone;
}

}  // namespace pqrsa
