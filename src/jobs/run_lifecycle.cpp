#include "jobs/run_lifecycle.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/clock.h"
#include "engine/scheduling/signals.h"
#include "jobs/kinds/kinds.h"
#include "jobs/ordinary/prime_lists.h"
#include "storage/files/temporaries.h"
#include "storage/run/durable.h"
#include "storage/run/outputs.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

// For another job to get from naming its output to marking the run finished.
constexpr double kDeliverySeconds = 1;

// A check that was submitted keeps its run.
bool is_disposable(const RunView& run) {
  return kind_of(run).result == JobKind::Result::kReport && durable_of(run.dir()).empty();
}

// The mark also tells a second job on the run that the work folder is gone for a good reason.
void mark_when_finished(Job& job, const PreparedRun& prepared) {
  const TrustedRun& run = prepared.run;
  job.goal = [goal = job.goal](const Fleet& fleet) {
    return Node{.name = kFinishedFile, .recipe = [=] { return Recipe{.inputs = {goal(fleet)}}; }};
  };
  // What has gone through a pipe cannot go again.
  const bool repeatable = !prepared.pipe && std::ranges::none_of(run.outputs(), is_stream);
  job.finish = [run, repeatable, finish = job.finish] {
    if (run.finished()) return;
    refuse_changed_inputs(inputs_of(run));
    repeatable ? despite_passing_faults(run.dir(), finish) : finish();
    run.mark_finished();
  };
  job.is_finished = [run = prepared.run] { return run.finished(); };
  job.delivers = !is_disposable(run);
}

}  // namespace

bool create_run(const fs::path& dir, const Manifest& manifest, const Settings& settings) {
  return TrustedRun::create(dir, manifest, traits_of(manifest, settings.seed_file), settings.durable_dir)
      .has_value();
}

TrustedRun trust_run(const RunView& run, const Settings& settings, StoredSettings restated,
                     Adoption adoption) {
  const RunTraits source = traits_of(run.manifest(), settings.seed_file);
  name_run_seed(run);
  if (settings.force) restated["force"] = "true";
  if (needs_upgrade(run)) upgrade_run(run, source, adoption, std::move(restated));
  TrustedRun trusted = TrustedRun::open(needs_upgrade(run) ? RunView::open(run.dir()) : run, source);
  close_to_others(run.dir());
  return trusted;
}

PreparedRun resumed(const TrustedRun& run) {
  const JobKind& kind = kind_of(run);
  if (kind.on_resume != nullptr) kind.on_resume(run);
  return {run, is_disposable(run) ? Lifetime::kDisposable : Lifetime::kKept};
}

bool is_finished(const PreparedRun& prepared) {
  const TrustedRun& run = prepared.run;
  if (run.finished() && prepared.pipe) {
    throw Error(Status::kUsage,
                run.dir().string() + " is finished, and cannot tell whether the pipe holds the same input",
                "name a new --run");
  }
  if (!run.finished() || !is_stream(files_of(run.manifest()).read_in_order))
    refuse_changed_inputs(inputs_of(run));
  if (!run.finished()) return false;
  const auto refuse = [&](const std::string& problem) {
    return Error(Status::kUsage,
                 fmt::format("{} is finished, and its output {}", run.dir().string(), problem),
                 "name a new --run to compute it again");
  };
  if (kind_of(run).result == JobKind::Result::kUserKeys) require_user_keys(run);
  const std::vector<std::string>& outputs = run.outputs();
  for (const std::string& out : outputs) {
    if (is_stream(out) || !file_exists(out)) throw refuse(out + " is gone");
  }
  if (!run.has_its_outputs()) throw refuse(fmt::format("{} has changed since", fmt::join(outputs, " or ")));
  return true;
}

std::optional<Job> start_job(const PreparedRun& prepared, const JobSetup& setup) {
  const TrustedRun& run = prepared.run;
  const Settings& settings = setup.settings;
  catch_stop_signals(settings.stop_grace_seconds);
  if (prepared.lifetime == Lifetime::kTemporary)
    on_abrupt_exit([run] { remove_unfinished_outputs(run.manifest().id, run.outputs()); });
  set_visibility_delay(settings.visibility_seconds);
  const bool finished = is_finished(prepared);
  Job job = finished ? Job() : open_job(setup);
  if (job.precheck) job.precheck();
  const fs::path durable = settings.durable_dir.empty() ? durable_of(run.dir()) : settings.durable_dir;
  if (!durable.empty() && prepared.lifetime == Lifetime::kKept) {
    link_to_durable(run.dir(), durable);
    run.keep_seed_in_durable();
  }
  if (finished) return std::nullopt;
  if (!run.makes_key()) mark_when_finished(job, prepared);
  return job;
}

void remove_dead_temporary_runs() {
  remove_dead_temporary_folders([](const fs::path& dir) {
    try {
      const Manifest manifest = Manifest::read(dir / kManifestFile);
      remove_unfinished_outputs(manifest.id, files_of(manifest).outputs);
    } catch (const Error&) {  // It died before it had a manifest, and so before it had outputs.
      return;
    }
  });
}

void wrap_up(const PreparedRun& prepared, Ending& ending) {
  const TrustedRun& run = prepared.run;
  if (ending.status != Status::kDone &&
      !prepared.was_finished) {  // Perhaps only because another job finished the run.
    if (file_exists(run.dir() / kDeliveringFolder)) sleep_seconds(kDeliverySeconds);
    if (run.finished()) ending = {.unanswered = ending.unanswered};
  }
  const bool temporary = prepared.lifetime == Lifetime::kTemporary;
  if (const auto keep = kind_of(run).params_once_finished; keep != nullptr && !temporary && run.finished())
    run.replace_params(keep(run.manifest().params));
  clean_up(run, prepared.lifetime, ending.status, ending.next == Next::kDone);
  if (temporary && (ending.status == Status::kStopped || ending.status == Status::kStorage)) {
    ending.hint = "nothing is kept without --run DIR, which also puts the scratch files there";
  }
  if (ending.status != Status::kStopped || !ending.hint.empty()) return;
  if (ending.idle) {
    ending.hint = "they go on without this one";
    return;
  }
  ending.hint =
      prepared.lifetime == Lifetime::kDisposable
          ? "run the command again to continue"
          : fmt::format("finished work is kept; continue with `pqrsa resume {}`", run.dir().string());
}

}  // namespace pqrsa
