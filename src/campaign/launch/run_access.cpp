#include "campaign/launch/run_access.h"

#include <unistd.h>

#include "jobs/kinds/kinds.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"

namespace pqrsa {

bool find_run(const fs::path& dir, const Settings& settings) {
  set_visibility_delay(settings.visibility_seconds);
  return restore_run(dir, settings.durable_dir);
}

std::optional<RunView> look_for_run(const fs::path& dir, const Invocation& invocation) {
  const fs::path& named = invocation.settings.durable_dir;
  if (!invocation.submitted)
    return find_run(dir, invocation.settings) ? std::optional(RunView::open(dir)) : std::nullopt;
  const fs::path durable = named.empty() ? durable_of(dir) : named;
  check_durable(dir, durable);
  if (!RunView::exists(dir) && (durable.empty() || !holds_run(durable))) return std::nullopt;
  return RunView::find(dir, durable);
}

RunView open_found_run(const fs::path& dir, const Invocation& invocation) {
  if (invocation.submitted) find_run(dir, invocation.settings);
  return RunView::open(dir);
}

void examine_run(const RunView& run, const Invocation& invocation, Adoption adoption) {
  const Manifest& manifest = run.manifest();
  if (!invocation.submitted) return;
  if (needs_upgrade(run) && adoption == Adoption::kNone) throw needs_adoption(run);
  // Taking it would first adopt it, or give its seed a name.
  if (needs_upgrade(run) || file_exists(run_seed_draft(run.dir(), manifest.id))) return;
  const RunTraits source = traits_of(manifest, invocation.settings.seed_file);
  if (!run.purged() && file_exists(run.dir() / kJobsFolder)) {
    is_finished({TrustedRun::open(run, source)});
  } else if (!run.marked_finished()) {
    RunSecret::of(run, source);
  }
}

void examine_new_run(const fs::path& dir, const Manifest& manifest, const Settings& settings,
                     bool submitted) {
  if (!submitted || !is_free_for_run(dir)) return;
  const auto require_writable = [](const fs::path& folder, const fs::path& path) {
    if (access((folder / ".").c_str(), W_OK | X_OK) != 0) throw FileError("create", path, errno);
  };
  fs::path nearest = fs::absolute(dir);
  while (!file_exists(nearest)) nearest = nearest.parent_path();
  require_writable(nearest, dir);
  const RunTraits source = traits_of(manifest, settings.seed_file);
  if (!source.secret_key.empty() || (!source.makes_key && source.seed_file.empty())) return;
  const fs::path seed = new_key_seed_file(dir, source.seed_file, settings.durable_dir);
  if (source.seed_file.empty()) require_unwritable(seed);
  if (file_exists(seed)) {
    read_seed(seed);
  } else if (file_exists(folder_of(seed)) ||  // The folders of these two are yet to be made.
             (!is_within(dir, folder_of(seed)) && !is_within(settings.durable_dir, folder_of(seed)))) {
    require_writable(folder_of(seed), seed);
  }
}

TrustedRun take_run(const RunView& run, const Choices& choices, Adoption adoption) {
  TrustedRun trusted = trust_run(run, choices.settings, remembered(choices.given), adoption);
  if (settings_for(trusted, choices).seal == false && !trusted.finished() && has_secret_shards(trusted)) {
    say("warning: with seal = false, whoever can read this run's shards has its secrets\n"
        "hint: keep that for dummy keys and for `multiply`");
  }
  return trusted;
}

}  // namespace pqrsa
