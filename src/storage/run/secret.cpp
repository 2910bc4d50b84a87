#include "storage/run/secret.h"

#include <fmt/format.h>

#include <cstdlib>

#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

bool is_scratch(const fs::path& dir) {
  const char* home = std::getenv("HOME");
  const bool has_home = home != nullptr && fs::path(home).has_relative_path();
  return !is_local_filesystem(dir) && !(has_home && is_within(dir, home));
}

void refuse_seed_within(const fs::path& run_dir, const fs::path& seed_file, const std::string& hint) {
  if (seed_file.empty() || !is_within(seed_file, run_dir)) return;
  throw Error(
      Status::kUsage,
      fmt::format("the place of the seed {} is inside the run, and a purge would take the key with it",
                  seed_file.string()),
      hint);
}

}  // namespace

// With key.sec the shards hold factors of N, so the run's own seed must not be enough to open them.
RunSecret RunSecret::from(const Secret& seed, const fs::path& seed_file, const RunTraits& source) {
  if (source.secret_key.empty()) return {seed, seed_file};
  const Secret of_key = SecretKey::open(source.secret_key).unlock(source.seed_file);
  return {of_key.derive(fmt::format("pqrsa private run 1\nsecret={}\n", to_hex(seed.bytes))), seed_file};
}

RunSecret RunSecret::of(const RunView& run, const RunTraits& source) {
  const Manifest& manifest = run.manifest();
  const fs::path named = source.secret_key.empty() ? source.seed_file : fs::path();
  const FoundSeed found =
      find_seed(named, seed_places(run, source.makes_key), manifest.seed_check, run.dir());
  // Else whoever wrote the manifest could have chosen the seed too.
  if (named.empty())
    found.path.filename() == kRunSeedFile ? require_private(found.path) : require_unwritable(found.path);
  RunSecret secret = from(found.seed, found.path, source);
  if (manifest.format == kRunFormat &&
      !equal_secrets(bytes_of(manifest.mac), bytes_of(manifest.mac_under(secret.secret)))) {
    throw Error(Status::kUsage,
                (run.dir() / kManifestFile).string() + " fails authentication: it is damaged or was edited",
                "restore it, or start a new run; if you did not edit it, find out who can write there");
  }
  warn_if_exposed(found.path);
  return secret;
}

Secret work_secret(const RunView& run, const Secret& secret) {
  if (!run.manifest().layout.as<WorkSeedLayout>().work_seed) return secret;
  const fs::path path = run.dir() / kWorkSeedFile;
  if (!file_exists(path)) {
    make_folders(path.parent_path());
    create_seed(path);
  }
  require_private(path);
  return Secret(Sha256().add("pqrsa work secret 1\n").add(secret.bytes).add(read_seed(path).bytes).finish());
}

std::vector<fs::path> seed_places(const RunView& run, bool makes_key) {
  const fs::path durable = run.durable_dir(), name = makes_key ? kKeySeedFile : kRunSeedFile;
  std::vector<fs::path> places{run.dir() / name, run.manifest().seed_file};
  if (!durable.empty()) places.insert(places.begin() + (makes_key ? 1 : 0), durable / name);
  return places;
}

fs::path run_seed_draft(const fs::path& run_dir, const std::string& run_id) {
  return run_dir / (kTemporaryPrefix + run_id + temporary_suffix(kRunSeedFile));
}

void name_run_seed(const RunView& run) {
  const fs::path draft = run_seed_draft(run.dir(), run.manifest().id);
  try {
    if (file_exists(draft)) replace_file(draft, run.dir() / kRunSeedFile);
  } catch (const FileError& error) {
    if (error.code() != ENOENT) throw;  // Else another job has been quicker.
  }
}

fs::path own_seed_file(const fs::path& run_dir, bool makes_key) {
  if (makes_key) return run_dir / kKeySeedFile;
  return (file_exists(run_dir / kDurableLink) ? run_dir / kDurableLink : run_dir) / kRunSeedFile;
}

fs::path new_key_seed_file(const fs::path& run_dir, const fs::path& named, const fs::path& durable_dir) {
  return !named.empty() ? named : (durable_dir.empty() ? run_dir : durable_dir) / kKeySeedFile;
}

void check_default_seed(const fs::path& run_dir, const fs::path& seed_file) {
  if (!is_scratch(run_dir)) return;
  refuse_seed_within(
      run_dir, seed_file,
      "the run is on a shared filesystem, outside your home; add --seed-file FILE or --durable DIR, "
      "on storage that is private and kept");
}

void check_seed_for_submit(const fs::path& run_dir, bool is_key_run, const fs::path& named,
                           const fs::path& durable_dir) {
  if (is_piped(named))
    throw Error(Status::kUsage, "a submitted job cannot use a pipe", "name a file for --seed-file");
  fs::path seed_file = named;
  if (named.empty() && is_key_run && !file_exists(durable_dir / kKeySeedFile)) {
    seed_file = run_dir / kKeySeedFile;
    if (!file_exists(seed_file)) seed_file = RunView::open(run_dir).manifest().seed_file;
  }
  refuse_seed_within(run_dir, seed_file,
                     "put it in the durable directory, as key.seed, or name another place by --seed-file");
}

}  // namespace pqrsa
