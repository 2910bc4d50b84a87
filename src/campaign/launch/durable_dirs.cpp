#include "campaign/launch/durable_dirs.h"

#include <fmt/format.h>

#include "campaign/launch/path_checks.h"
#include "campaign/launch/run_access.h"
#include "jobs/check/check.h"
#include "jobs/kinds/kinds.h"
#include "storage/run/durable.h"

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
