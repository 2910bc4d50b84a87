#include "storage/run/trusted.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "storage/files/temporaries.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/outputs.h"
#include "storage/run/ownership.h"
#include "storage/run/upgrade.h"
#include "storage/store/catalog.h"

namespace pqrsa {
namespace {

// The mark of the run's end holds the key of its marks, so it rests on its owner and mode, as run.seed did.
Secret key_in_finished_mark(const RunView& run) {
  const fs::path path = run.dir() / kFinishedFile;
  Secret key;
  if (!from_hex(key.bytes, read_text(path, kKiB))) {
    throw Error(Status::kUsage, path.string() + " was not written by a job of this run",
                "delete it, and find out who can write there");
  }
  require_private(path);
  if (run.manifest().mark_mac != run.manifest().mac_under(key)) {
    throw Error(Status::kUsage,
                fmt::format("{} fails authentication: it or {} is damaged or was edited", path.string(),
                            kManifestFile),
                "start a new run, and find out who can write in this one");
  }
  return key;
}

bool belongs_to_a_run(const fs::path& seed_file) {
  return lies_in_a_run(seed_file) || lies_in_a_durable(seed_file);
}

fs::path mark_of(const fs::path& run_dir, std::string name) {
  std::ranges::replace(name, '/', '-');
  return run_dir / kJobsFolder / (name + ".mark");
}

}  // namespace

TrustedRun::TrustedRun(const RunView& run, const RunSecret& secret, const RunTraits& source)
    : RunView(run),
      secret_(secret.secret),
      seed_file_(secret.seed_file),
      mark_key_(secret.secret.derive(fmt::format("pqrsa marks 1\nrun={}\n", run.manifest().id))),
      makes_key_(source.makes_key),
      outputs_(source.outputs) {}

void TrustedRun::sign() {
  manifest_.format = kRunFormat;
  manifest_.mac = secret_ ? manifest_.mac_under(*secret_) : "";
  manifest_.mark_mac = manifest_.mac_under(mark_key_);
}

std::optional<TrustedRun> TrustedRun::create(const fs::path& dir, Manifest manifest, const RunTraits& source,
                                             const fs::path& durable_dir) {
  if (!is_free_for_run(dir)) return std::nullopt;
  const fs::path named = source.secret_key.empty() ? source.seed_file : fs::path();
  const bool users_own = source.makes_key || !named.empty();
  const fs::path seed_file = users_own ? new_key_seed_file(dir, named, durable_dir) : dir / kRunSeedFile;
  manifest.id = Manifest::new_id();
  manifest.seed_file = recorded_seed_path(seed_file);
  const bool secret = !source.dummy;
  if (users_own && named.empty()) {
    require_unwritable(seed_file);
    if (secret && !file_exists(seed_file)) check_default_seed(dir, seed_file);
  }
  const NewFolders folders(dir),
      durable_folders(source.makes_key && !durable_dir.empty() ? durable_dir : dir);
  const fs::path draft = users_own || is_piped(seed_file) ? seed_file : run_seed_draft(dir, manifest.id);
  if (draft != seed_file) draft_seed(draft, Secret::random());
  const bool fresh = users_own && create_seed(seed_file);
  if (fresh && !is_within(seed_file, dir)) say("wrote a new seed to " + seed_file.string());
  const Secret seed = read_seed(draft);
  manifest.seed_check = seed_check(seed);
  TrustedRun run(RunView(dir, std::move(manifest)), RunSecret::from(seed, seed_file, source), source);
  run.sign();
  if (!publish_text(dir / kManifestFile, run.manifest_.text(), run.manifest_access())) {
    if (draft != seed_file) remove_tree(draft);
    return std::nullopt;
  }
  name_run_seed(run);
  if (named.empty()) remove_first_release_temporaries(folder_of(seed_file));
  if (!fresh && users_own && secret && !is_piped(seed_file)) {
    say(fmt::format("using the existing seed in {}; the same seed and parameters always give the same primes",
                    seed_file.string()));
  }
  return run;
}

TrustedRun TrustedRun::open(const RunView& run, const RunTraits& source) {
  if (needs_upgrade(run)) throw needs_adoption(run);
  require_own_folder(run.dir());
  require_unwritable(run.dir() / kManifestFile);
  const auto ended = [&] { return !source.makes_key && run.marked_finished(); };
  try {
    if (!ended()) return {run, RunSecret::of(run, source), source};
  } catch (const Error&) {
    if (!ended()) throw;  // Else another job has just finished it, and deleted its seed.
  }
  return {run, key_in_finished_mark(run), source.outputs};
}

const Secret& TrustedRun::secret() const {
  if (!secret_) throw Error(Status::kUsage, dir_.string() + " is finished", "name a new --run");
  return *secret_;
}

std::string TrustedRun::lasting_seed_path() const {
  const fs::path durable = durable_of(dir_), kept = durable / kKeySeedFile;
  if (!durable.empty() && belongs_to_a_run(manifest_.seed_file) && holds_seed(kept, secret()))
    return recorded_seed_path(kept);
  const bool stays = is_piped(seed_file_) || holds_seed(manifest_.seed_file, secret());
  return stays ? manifest_.seed_file : recorded_seed_path(seed_file_);
}

void TrustedRun::keep_seed_in_durable() const {
  const fs::path durable = durable_of(dir_);
  if (!makes_key_ || durable.empty() || is_piped(seed_file_) || !belongs_to_a_run(seed_file_)) return;
  if (!holds_seed(durable / kKeySeedFile, secret())) keep_seed(durable / kKeySeedFile, secret());
}

void TrustedRun::replace_params(const Document& params) const {
  if (params == manifest_.params) return;
  TrustedRun changed(*this, mark_key_, outputs_);
  changed.manifest_.params = params;
  changed.sign();
  changed.write_manifest();
}

void TrustedRun::write_manifest() const {
  if (const fs::path durable = durable_of(dir_); !durable.empty())
    replace_text(durable / kManifestCopy, manifest_.text(), manifest_access());
  replace_text(dir_ / kManifestFile, manifest_.text(), manifest_access());
}

void TrustedRun::vouch_for(const std::string& name, std::string_view text) const {
  set_mark(mark_of(dir_, name), mark_key_, text);
}

bool TrustedRun::vouches_for(const std::string& name, std::string_view text) const {
  return has_mark(mark_of(dir_, name), mark_key_, text);
}

bool TrustedRun::finished() const {
  if (makes_key_ || !marked_finished()) return false;
  key_in_finished_mark(*this);
  return true;
}

bool TrustedRun::has_its_outputs() const {
  return outputs_.empty() || vouches_for(kOutputsMark, stamps_of_outputs(outputs_));
}

void TrustedRun::mark_finished() const {
  if (!outputs_.empty()) vouch_for(kOutputsMark, stamps_of_outputs(outputs_));
  publish_text(dir_ / kFinishedFile, to_hex(mark_key_.bytes), Access::kOwner);
}

void TrustedRun::secure_seed() const {
  if (is_piped(seed_file_)) return;
  const auto holds = [&](const fs::path& place) { return holds_seed(place, secret()); };
  if (holds(seed_file_) || std::ranges::any_of(seed_places(*this, true), holds)) return;
  // Something else may have its name by now.
  const fs::path path =
      file_exists(seed_file_) ? fs::path(seed_file_.string() + "." + manifest_.id) : seed_file_;
  make_folders(path.parent_path());
  keep_seed(path, secret());
  const std::string gone = fmt::format("the seed went from {} while this job ran", seed_file_.string());
  if (path == seed_file_) return say(gone + ", and is written there again");
  throw Error(Status::kUsage, fmt::format("{}, and is saved as {}", gone, path.string()),
              "put it back, or give it by --seed-file, and run the command again");
}

bool is_free_for_run(const fs::path& dir) {
  if (holds_run(dir)) RunView::open(dir);
  for (const char* name : {kWorkFolder, kHintsFolder, kJobsFolder, kTimingsFolder, kUsersFolder}) {
    if (!file_exists(dir / name)) continue;
    if (RunView::exists(dir)) return false;
    throw Error(Status::kUsage, fmt::format("{} is not a run, and already holds '{}'", dir.string(), name),
                fmt::format("choose a new or empty directory, or restore its {}", kManifestFile));
  }
  if (!file_exists(dir)) return true;
  require_own_folder(dir);
  if (access((dir / ".").c_str(), W_OK) != 0) throw FileError("write in", dir, errno);
  return true;
}

void forget_submit_environment(const fs::path& run_dir) {
  const fs::path path = run_dir / kDurableLink / kSubmitEnvironmentFile;
  if (file_exists(path)) remove_tree(path);
}

void clean_up(const TrustedRun& run, Lifetime lifetime, Status status, bool completed) {
  const fs::path& dir = run.dir();
  if (completed || lifetime == Lifetime::kTemporary)
    remove_unfinished_outputs(run.manifest().id, run.outputs());
  const bool decided = completed || status == Status::kRejected;
  if (lifetime == Lifetime::kTemporary || (lifetime == Lifetime::kDisposable && decided))
    return remove_tree(dir);
  if (completed) forget_submit_environment(dir);
  for (const char* name : {kManifestFile, kFinishedFile, kRunSeedFile}) {  // A kill may have left a draft.
    if (completed) remove_temporaries_beside(dir / name);
  }
  if (run.makes_key()) {
    // This process may hold the last copy of it. A job that completes the key has seen to that.
    if (!completed && RunView::exists(dir)) run.secure_seed();
    return;
  }
  if (!completed) return;
  for (const fs::path& path :
       {own_seed_file(dir, false), dir / kRunSeedFile, dir / kSpoolFile, dir / kWorkFolder}) {
    if (file_exists(path)) remove_tree(path);
  }
}

}  // namespace pqrsa
