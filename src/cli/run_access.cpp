#include "cli/run_access.h"

#include "jobs/job_setup.h"
#include "run/durable.h"
#include "run/ownership.h"

namespace pqrsa {
namespace {

// Of the settings that could do harm, only those stay that the command gives again.
Json restated_settings(const RunView& run, const Given& given) {
  Json settings = run.manifest().settings;
  for (const char* name : {"seal", "recheck_every", "force"}) settings.erase(name);
  settings.update(remembered(given));
  if (interpret(given).settings.force) settings["force"] = "true";
  return settings;
}

TrustedRun trust(const RunView& run, const Given& given, Voucher voucher) {
  const Manifest& manifest = run.manifest();
  const SeedSource source = seed_source(manifest, interpret(given).settings.seed_file);
  if (manifest.format == kRunFormat || voucher == Voucher::kNone) return TrustedRun::open(run, source);
  if (voucher == Voucher::kUser) {
    require_owner(own_seed_file(run.dir(), manifest));
    if (!manifest.makes_key() && !others_can_write(own_seed_file(run.dir(), manifest)))
      make_private(own_seed_file(run.dir(), manifest));
    return TrustedRun::adopt(run, source, manifest.settings);
  }
  // Other commands do not restate all, such as their inputs' lengths, and their manifests were made private.
  if (!manifest.makes_key() && others_can_write(run.dir() / kManifestFile)) throw needs_adoption(run);
  return TrustedRun::adopt(run, source, restated_settings(run, given));
}

}  // namespace

bool find_run(const fs::path& dir, const Settings& settings) {
  set_visibility_delay(settings.visibility_seconds);
  return restore_run(dir, settings.durable_dir);
}

void create_run(const fs::path& dir, const Manifest& manifest, const Settings& settings) {
  TrustedRun::create(dir, manifest, seed_source(manifest, settings.seed_file), settings.durable_dir);
}

TrustedRun take_run(const RunView& run, const Given& given, Voucher voucher) {
  TrustedRun trusted = trust(run, given, voucher);
  close_to_others(run.dir());
  if (settings_for(trusted, given).seal == false && !trusted.finished() &&
      has_secret_shards(trusted.manifest())) {
    say("warning: with seal = false, whoever can read this run's shards has its secrets\n"
        "hint: keep that for dummy keys and for `multiply`");
  }
  return trusted;
}

Settings settings_for(const RunView& run, const Given& given) {
  return interpret(merge(given, recall(run.manifest().settings, run.dir()))).settings;
}

}  // namespace pqrsa
