#include "campaign/launch/submit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "campaign/launch/path_checks.h"
#include "campaign/slurm/queue_status.h"
#include "jobs/kinds/kinds.h"
#include "storage/formats/key_file.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

std::string resolved(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

// Not the pinned copy of another campaign, which could not find the templates.
Deferred own_command(const Words& words) {
  Deferred deferred{.working_dir = fs::current_path(), .command = {fs::read_symlink("/proc/self/exe")}};
  deferred.command.insert(deferred.command.end(), words.begin(), words.end());
  return deferred;
}

void add_key_files(Words& results, const fs::path& dir, const fs::path& durable) {
  for (const fs::path& path : {dir / kPublicKeyFile, dir / kSecretKeyFile, durable / kSecretKeyFile})
    results.push_back(resolved(path));
}

// Nothing if it is yet to be made.
std::optional<RunView> awaited_run(const fs::path& path) {
  if (!RunView::exists(path) && Deferred::of(path)) return std::nullopt;
  return RunView::find(path, {});
}

bool is_done(const std::optional<RunView>& run) { return run && run_status(*run, false).next == Next::kDone; }

}  // namespace

std::optional<Deferred> deferral_of(const Invocation& invocation, const fs::path& dir,
                                    const fs::path& durable) {
  if (!invocation.has("--after")) return std::nullopt;
  const fs::path path = invocation.argument("--after");
  const std::optional<RunView> run = awaited_run(path);
  if (is_done(run)) return std::nullopt;
  Deferred deferred = own_command(invocation.words);
  deferred.job = invocation.command == "submit" ? "keygen" : invocation.command;
  deferred.run = resolved(dir);
  deferred.durable = resolved(durable);
  deferred.after = resolved(run ? run->dir() : path);
  if (run) {
    if (run->durable_dir().empty() || !file_exists(run->durable_dir() / kCampaignFolder / kCampaignFile))
      throw Error(Status::kUsage,
                  path.string() + " is neither done nor submitted, so no job would see it end",
                  "submit it first");
    deferred.after_durable = resolved(run->durable_dir());
    for (const std::string& out : files_of(run->manifest()).outputs)
      deferred.results.push_back(resolved(out));
    if (kind_of(*run).makes_key()) add_key_files(deferred.results, run->dir(), run->durable_dir());
  } else {
    const Deferred earlier = Deferred::of(path).value();
    deferred.after_durable = earlier.durable;
    deferred.results = earlier.results;
  }
  require_owner(deferred.after_durable);
  if (std::ranges::count(deferred.results, deferred.run) != 0 || deferred.after == deferred.run)
    throw Error(Status::kUsage, dir.string() + " would wait for itself",
                "give --after a run that comes before it");
  for (const std::string& in : files_of(invocation, false)) {
    if (file_exists(in) || std::ranges::count(deferred.results, resolved(in)) != 0) continue;
    throw Error(
        Status::kUsage,
        fmt::format("{} does not exist, and is no result of {} or a run before that", in, path.string()),
        "correct the name, or give --after the run that makes it");
  }
  for (const std::string& out : files_of(invocation, true)) deferred.results.push_back(resolved(out));
  if (deferred.job == "keygen") add_key_files(deferred.results, dir, durable);
  deferred.results.push_back(deferred.run);
  return deferred;
}

bool defer(const Deferred& deferred) {
  make_folders(deferred.awaited_folder());
  const CampaignLock lock(deferred.awaited_folder());
  if (is_done(awaited_run(file_exists(deferred.after) ? deferred.after : deferred.after_durable)))
    return false;
  if (const std::optional<Deferred> earlier = Deferred::of(deferred.run)) earlier->discard();
  deferred.store();
  return true;
}

void share_cap(Submission& submission, const Invocation& invocation) {
  const std::optional<RunView> run =
      invocation.has("--after") ? awaited_run(invocation.argument("--after")) : std::nullopt;
  if (!run || run->durable_dir().empty() ||
      !file_exists(run->durable_dir() / kCampaignFolder / kCampaignFile))
    return;
  const double earlier =
      Campaign::read(run->durable_dir() / kCampaignFolder).earlier_core_hours + campaign_core_hours(*run);
  submission.earlier_core_hours = earlier;
  u64& cap = submission.cluster.max_core_hours;
  if (cap == 0 || invocation.given.at("max_core_hours").origin == "--max-core-hours") return;
  const auto used = static_cast<u64>(std::ceil(earlier));
  if (used >= cap) {
    throw Error(
        Status::kUsage,
        fmt::format("the runs before this one have spent the cap of {} core-hours", format_count(cap)),
        "raise max_core_hours, or give this run a cap of its own with --max-core-hours");
  }
  cap -= used;
}

void defer_after_repair(const Invocation& invocation, const Submission& submission) {
  const fs::path target = invocation.argument("RUN");
  if (invocation.command != "repair" ||
      (!file_exists(target / kPublicKeyFile) && !file_exists(target / kSecretKeyFile)))
    return;
  Words words{"submit", "resume", resolved(target), "--after=" + submission.run_dir.string()};
  if (invocation.has("--config")) words.push_back("--config=" + invocation.argument("--config"));
  for (const auto& [name, value] : invocation.given) {
    const Option& option = *find_option(name);
    if (value.origin == option.flag())
      words.push_back(option.value.name.empty() ? value.origin : value.origin + "=" + value.text);
  }
  Deferred deferred = own_command(words);
  deferred.job = "keygen";
  deferred.run = resolved(target);
  deferred.durable = resolved(invocation.checked_durable);
  deferred.after = submission.run_dir;
  deferred.after_durable = submission.durable_dir;
  defer(deferred);
}

}  // namespace pqrsa
