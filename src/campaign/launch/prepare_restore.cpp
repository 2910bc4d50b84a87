// `pqrsa restore`: a run, and so key.pub, from a durable directory or from key.sec and its seed.
#include <fmt/format.h>

#include "campaign/forecast/footprint.h"
#include "campaign/launch/launch.h"
#include "campaign/launch/run_access.h"
#include "campaign/report/status.h"
#include "jobs/keygen/keygen.h"
#include "jobs/kinds/kinds.h"
#include "jobs/scratch.h"
#include "mpi/resources.h"
#include "storage/formats/protected_files.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

void require_whole_key(const SecretKey& key, const Secret& seed) {
  if (!key.is_authentic(seed) || !key.body().damaged_blocks().empty())
    throw Error(Status::kUsage, key.body().path().string() + " is damaged, or not of this seed",
                "copy it again");
}

// There is no `fingerprint` for a key that is not finished.
void refuse_other_key(const fs::path& dir, const std::optional<std::string>& fingerprint) {
  if (RunView::exists(dir)) return;
  for (const char* name : {kPublicKeyFile, kSecretKeyFile}) {
    if (!file_exists(dir / name) || read_key_info(dir / name).fingerprint == fingerprint) continue;
    throw Error(Status::kUsage, (dir / name).string() + " is another key's", "name a new directory");
  }
}

// Whatever can refuse it comes before the first change.
void restore_kept_run(const fs::path& kept, const fs::path& dir, const Choices& choices) {
  if (!RunView::exists(dir)) {
    const RunView run = RunView::find(kept, {});
    const Settings settings = settings_for(run, choices);
    const bool in_place = is_same_file(run.dir(), dir);
    if (!in_place) is_free_for_run(dir);
    if (!in_place) refuse_other_key(dir, fingerprint_of_run(run));
    if (!needs_upgrade(run) && !run.marked_finished())
      RunSecret::of(run, traits_of(run.manifest(), settings.seed_file));
    if (kind_of(run).makes_key()) {
      ScratchNeed::of_keygen(KeyLayout::of(run).params).share_out(settings);
      require_memory_for(JobWork::kKeygen, {KeyLayout::of(run).params}, with_resources(choices.settings));
    }
  }
  restore_run_elsewhere(dir, kept);
}

// The run will take its hints from the key.
void create_run_for_key(const fs::path& path, const fs::path& dir, const Choices& choices) {
  const SecretKey key = SecretKey::open(path);
  if (key.holds_primes()) {
    throw Error(Status::kUsage, path.string() + " was imported, so no run can make its key.pub",
                "export it with --format pem or nist, and import that into a new folder");
  }
  const KeyHeader named = KeyHeader::of(path);
  Settings settings = choices.settings;
  const FoundSeed found = find_seed(settings.seed_file, key.seed_places(), named.seed_check, path);
  require_whole_key(key, found.seed);
  settings.seed_file = found.path;
  Manifest manifest = keygen_manifest(key.info().params, settings);
  manifest.settings = remembered(choices.given);
  if (!find_run(dir, settings)) {
    refuse_other_key(dir, key.info().fingerprint);
    require_memory_for(JobWork::kKeygen, key.info(), with_resources(choices.settings));
    create_run(dir, manifest, settings);
  }
  const RunView run = RunView::open(dir);
  run.require_same_work(manifest);
  if (run.manifest().seed_check != named.seed_check)
    throw Error(Status::kUsage, dir.string() + " is the run of another key", "name a new directory");
}

// With key.sec in the run, the job ends well only if the new key.pub has the old fingerprint.
void put_secret_key_back(const fs::path& path, const TrustedRun& run) {
  if (!run.makes_key() || !file_exists(path) || file_exists(run.dir() / kSecretKeyFile)) return;
  try {
    const SecretKey key = SecretKey::open(path);
    require_whole_key(key, run.secret());
    if (document_of(key.info().params) != run.manifest().params)
      throw Error(Status::kUsage, path.string() + " is another key");
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return say(fmt::format("{}; making key.sec again from the hints", error.what()));
  }
  copy_secret_key(path, run.dir() / kSecretKeyFile);
}

}  // namespace

Preparation prepare_restore(const Invocation& invocation) {
  const Commitment restore = [&] {
    const fs::path kept = invocation.argument("DIR"), dir = invocation.argument("RUN");
    if (holds_run(kept)) {
      restore_kept_run(kept, dir, invocation);
    } else if (file_exists(kept / kSecretKeyFile)) {
      create_run_for_key(kept / kSecretKeyFile, dir, invocation);
    } else {
      throw Error(Status::kUsage, kept.string() + " is no durable directory, and has no key.sec",
                  "name the folder that was kept first, and the run after it");
    }
    const TrustedRun run = take_run(RunView::open(dir), invocation, Adoption::kNone);
    put_secret_key_back(kept / kSecretKeyFile, run);
    return resumed(run);
  };
  return [=](bool) { return Commitment(restore); };
}

}  // namespace pqrsa
