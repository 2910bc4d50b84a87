#include <fmt/format.h>

#include <algorithm>

#include "cli/cluster_commands.h"
#include "cli/key_making.h"
#include "cli/key_shape.h"
#include "cli/rehearsal.h"
#include "cli/submit_flags.h"
#include "cluster/admission.h"
#include "cluster/submission.h"
#include "forecast/key_life.h"
#include "formats/seed.h"
#include "jobs/key_use/key_commands.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/multiply/multiply.h"
#include "report/kept_forecast.h"
#include "run/durable.h"

namespace pqrsa {
namespace {

const JobKind& submitted_kind(const Invocation& invocation, const std::optional<RunView>& run) {
  return kind_named(run                              ? run->manifest().job
                    : invocation.command == "submit" ? kKeygenJob
                                                     : invocation.command);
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

// A rehearsal ends where the run would be made or restored. These are the checks that come after that.
void check_past_first_change(const Invocation& invocation, const std::optional<RunView>& run,
                             const fs::path& dir, const fs::path& durable) {
  const Given& given = invocation.given;
  const std::string& command = invocation.command;
  const fs::path named = invocation.settings.seed_file;
  const JobKind& kind = kind_named(command);
  const bool of_key = kind.makes_key() || command == "submit" || command == "resume";
  if (!run) {
    if (given.contains("from") || (!of_key && (kind.seed != JobKind::Seed::kOwn || named.empty()))) return;
    const fs::path seed_file = new_key_seed_file(dir, named, durable);
    if (file_exists(seed_file)) read_seed(seed_file);
    if (!named.empty() && !is_within(named, durable)) rehearse([&] { create_seed(named); });
    return;
  }
  const Manifest& manifest = run->manifest();
  if (!of_key) run->require_job(command);
  if (!kind_of(*run).makes_key()) return;
  refuse_other_parameters(*run, invocation, kind.makes_key() && !given.contains("from"));
  find_seed(named, seed_places(*run, true), manifest.seed_check, dir);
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

}  // namespace

Status submit_command(const Invocation& invocation, const Preparation& prepare) {
  Choices choices = invocation;
  const NodeClass one_node{.cores = std::max<u64>(1, choices.settings.threads)};
  choices.cluster =
      with_classes(choices.cluster, invocation.classes.empty() ? std::vector{one_node} : invocation.classes);
  choices.cluster.validate();
  const fs::path dir = invocation.argument(invocation.has("RUN") ? "RUN" : "--run");
  if (dir.empty())
    throw Error(Status::kUsage, "a submitted job needs a run",
                "add --run DIR, on the filesystem that all nodes share");
  for (const auto& [name, value] : invocation.arguments) {
    if (value == "-" || (name != "--config" && is_stream(value)))
      throw Error(Status::kUsage, "a submitted job cannot use a pipe", "name a file for " + name);
  }
  const fs::path durable =
      choices.settings.durable_dir.empty() ? durable_of(dir) : choices.settings.durable_dir;
  if (durable.empty()) {
    throw Error(Status::kUsage, "submit needs a durable directory, for what a purge of the run must not take",
                "add --durable DIR, on storage that is kept and that the nodes can write");
  }
  check_durable(dir, durable);
  check_seed_for_submit(dir, RunView::exists(dir) && kind_of(RunView::open(dir)).makes_key(),
                        choices.settings.seed_file, durable);
  const std::optional<RunView> existing =
      RunView::exists(dir) || holds_run(durable) ? std::optional(RunView::find(dir, durable)) : std::nullopt;
  const std::optional<Proposal> proposal = proposal_for(invocation, choices, existing);
  refuse_idle_settings(invocation, existing ? existing->manifest().job : kKeygenJob, proposal.has_value());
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
  const SharedWork shared =
      shared_work(submitted_kind(invocation, existing), !existing && choices.users != 0);
  const bool weighs_big_node =
      proposal && shared != SharedWork::kPrimes && choices.cluster.big_class() != nullptr;
  std::optional<Forecast> forecast = weighs_big_node ? quick_forecast(*proposal) : std::nullopt;
  choose_jobs(submission, shared, existing ? settings_for(*existing, invocation) : choices.settings, proposal,
              forecast);
  const std::string scripts =
      preview(submission);  // Whatever is wrong with them shows before anything is made.
  if (invocation.has("--dry-run")) rehearse([&] { is_finished(prepare(false)); });
  check_past_first_change(invocation, existing, dir, durable);
  ask_admission(submission, invocation.has("--dry-run"));
  mention_ignored_variables();
  if (invocation.has("--dry-run")) {
    fmt::print("{}", scripts);
    return Status::kDone;
  }
  const PreparedRun prepared = prepare(false);
  const RunView& run = prepared.run;
  is_finished(prepared);

  link_to_durable(run.dir(), durable);
  prepared.run.keep_seed_in_durable();
  if (proposal && read_recent_statuses(run.records_dir()).empty()) {
    if (!weighs_big_node) forecast = quick_forecast(*proposal);
    if (forecast)
      replace_text(run.durable_dir() / kForecastFile, Document(*forecast).text(2) + "\n", Access::kUmask);
  }
  fmt::print("{}", submit(submission));
  return Status::kDone;
}

}  // namespace pqrsa
