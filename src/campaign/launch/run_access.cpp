#include "campaign/launch/run_access.h"

#include <fmt/format.h>
#include <unistd.h>

#include "campaign/launch/path_checks.h"
#include "jobs/check/check.h"
#include "jobs/kinds/kinds.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

constexpr const char* kOtherRunsFolder = "runs";

// Runs in different folders may have one name.
fs::path durable_below(const fs::path& durable, const fs::path& run) {
  constexpr u64 kMostNameBytes = 64;
  const fs::path whole = (fs::weakly_canonical(fs::absolute(run)) / "").parent_path();
  const std::string name = whole.filename();
  return durable / kOtherRunsFolder /
         fmt::format("{}-{}", name.size() <= kMostNameBytes ? name : "run",
                     to_hex(Sha256().add(whole.string()).finish()).substr(0, 8));
}

// A check that has no verdict yet goes on. After that, the same command begins a new one.
void place_check(Invocation& invocation) {
  const fs::path target = invocation.argument("RUN");
  const std::optional<RunView> found = look_for_run(target, invocation);
  const Manifest wanted = check_manifest(found ? *found : RunView::open(target), invocation.has("--full"),
                                         invocation.command == "repair");
  fs::path& durable = invocation.settings.durable_dir;
  invocation.checked_durable = durable.empty() ? durable_of(target) : durable;
  for (u64 number = 1;; ++number) {
    const fs::path dir = target / fmt::format("{}-{}", invocation.command, number);
    invocation.arguments["--run"] = dir;
    if (invocation.checked_durable.empty()) return;  // submit refuses that.
    durable = durable_below(invocation.checked_durable, dir);
    const bool is_free = !holds_run(durable) && !RunView::exists(dir);
    if (is_free || (holds_run(durable) && !file_exists(durable / kCheckVerdictFile) &&
                    Manifest::read(durable / kManifestCopy).params == wanted.params))
      return;
  }
}

}  // namespace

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
  require_writable(nearest_folder(dir), dir);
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

fs::path durable_for(const Invocation& invocation, const fs::path& run) {
  const fs::path& named = invocation.settings.durable_dir;
  if (named.empty() || invocation.given.at("durable").origin == "--durable") return named;
  fs::path own = durable_below(named, run);
  if (file_exists(own)) return own;
  if (const fs::path linked = durable_of(run); !linked.empty())
    return is_within(linked, named / kOtherRunsFolder) ? linked : named;
  // With the config's seed, a second key would be the same as the first.
  const bool makes_key =
      RunView::exists(run) ? kind_of(RunView::open(run)).makes_key() : invocation.has("RUN");
  if (!invocation.submitted || makes_key) return named;
  if (!holds_run(named)) return invocation.has("--after") ? own : named;
  const fs::path first = last_place_of_run(named);
  return first.empty() || durable_below(named, first) == own ? named : own;
}

void choose_places(Invocation& invocation) {
  if (invocation.submitted) check_paths(invocation, true);
  const std::string origin = invocation.has("RUN") ? "RUN" : "--run", run = invocation.argument(origin);
  if (run.empty() || invocation.command == "status") return;  // That asks for each of its runs.
  if (!invocation.settings.durable_dir.empty()) check_path(origin, run, PathKind::kFolder);
  invocation.settings.durable_dir = durable_for(invocation, run);
  if (invocation.submitted && (invocation.command == "check" || invocation.command == "repair"))
    place_check(invocation);
}

}  // namespace pqrsa
