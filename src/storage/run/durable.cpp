#include "storage/run/durable.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/stop.h"
#include "storage/files/system.h"
#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/manifest.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

// The folders that a run reaches by links. Only a run of `keygen --users` has the last.
std::vector<const char*> linked_folders(const fs::path& run_dir, const fs::path& durable_dir) {
  std::vector names{kHintsFolder, kJobsFolder, kTimingsFolder};
  if (seems_to_exist(run_dir / kUsersFolder) || seems_to_exist(durable_dir / kUsersFolder))
    names.push_back(kUsersFolder);
  return names;
}

// By inode alone, since a node may mount one filesystem twice. It takes one look, which may be stale.
bool seems_same(const fs::path& a, const fs::path& b) {
  const std::optional<struct stat> first = status_of(a, true), second = status_of(b, true);
  return first && second && first->st_ino == second->st_ino;
}

bool is_same(const fs::path& a, const fs::path& b) {
  return file_exists(a) && file_exists(b) && seems_same(a, b);
}

// The copy is the user's own, so the original must be too.
void copy_entry(const fs::path& from, const fs::path& to) {
  const std::optional<struct stat> status = file_exists(from) ? status_of(from, true) : std::nullopt;
  if (!status) return;
  require_owner(from);
  if (!S_ISDIR(status->st_mode)) {
    publish_text(to, read_text(from, kGiB),
                 (status->st_mode & S_IRGRP) != 0 ? Access::kUmask : Access::kOwner);
    return;
  }
  make_folders(to);
  for (const fs::path& path : list_folder(from)) {
    if (link_target(path).empty()) copy_entry(path, to / path.filename());
  }
}

// A folder in the link's place is from before the run was durable, or from a task that met the purge.
void make_link(const fs::path& link, const fs::path& target) {
  constexpr int kAttempts = 4;
  make_folders(target);
  for (int attempt = 1; !is_same(link, target); ++attempt) {
    const TemporaryName fresh(temporary_beside(link));
    int code =
        error_of_change({folder_of(link)}, [&] { return system_calls().symlink(target, fresh.path()); });
    if (code == 0) code = error_of(link, [&] { return system_calls().rename(fresh.path(), link); });
    if (code == 0) return;
    if (attempt == kAttempts) throw FileError("link", link, code);
    if (code != EISDIR || !link_target(link).empty()) continue;
    copy_entry(link, target);
    const fs::path aside = temporary_beside(link);
    if (link_target(link).empty() && system_calls().rename(link, aside) == 0) remove_tree(aside);
  }
}

// The run that uses this directory, unless that is the one at `run_dir`, or is gone.
fs::path other_user(const fs::path& durable_dir, const fs::path& run_dir) {
  const fs::path last = last_place_of_run(durable_dir);
  const bool in_use = !last.empty() && !is_same(last, run_dir) && RunView::exists(last) &&
                      is_same(last / kDurableLink, durable_dir);
  return in_use ? last : fs::path();
}

bool serves(const fs::path& durable_dir, const fs::path& run_dir) {
  return holds_run(durable_dir) &&
         (!RunView::exists(run_dir) ||
          Manifest::read(durable_dir / kManifestCopy).id == RunView::open(run_dir).manifest().id);
}

// Else a second run that was given the same config would pass for the first, purged, and be the same key.
void refuse_other_place(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path last = last_place_of_run(durable_dir);
  if (last.empty() || (is_within(last, run_dir) && is_within(run_dir, last))) return;
  throw Error(
      Status::kUsage,
      fmt::format("{} is the durable directory of another run, {}", durable_dir.string(), last.string()),
      fmt::format("give this run one of its own, with --durable, and a new key a new seed; or, to restore "
                  "that run here, use `pqrsa restore {} {}`",
                  durable_dir.string(), run_dir.string()));
}

void refuse_other_run(const fs::path& run_dir, const fs::path& durable_dir) {
  if (!RunView::exists(run_dir)) return refuse_other_place(run_dir, durable_dir);
  if (!serves(durable_dir, run_dir)) {
    throw Error(Status::kUsage,
                fmt::format("{} is the durable directory of another run than {}", durable_dir.string(),
                            run_dir.string()),
                "give each run one of its own, with --durable");
  }
  if (const fs::path original = other_user(durable_dir, run_dir); !original.empty()) {
    throw Error(
        Status::kUsage,
        fmt::format("{} is a copy of {}, and would share its durable directory {}", run_dir.string(),
                    original.string(), durable_dir.string()),
        "resume the copy with a new --durable DIR, which gets the hints so far; or delete the original");
  }
}

// Going on without it would silently start the search for primes again.
void refuse_dangling(const fs::path& run_dir, const fs::path& gone) {
  throw Error(
      Status::kUsage,
      fmt::format("the durable directory of {} is no longer at {}", run_dir.string(), gone.string()),
      fmt::format("mount it, or give its new place by --durable; if it is lost for good, delete the links "
                  "{}, {}, {} and {} in the run",
                  kDurableLink, kHintsFolder, kJobsFolder, kTimingsFolder));
}

bool lies_below(const fs::path& path, const char* manifest_name) {
  if (path.empty()) return false;
  std::error_code unreadable;
  for (fs::path folder = fs::weakly_canonical(fs::absolute(path), unreadable).parent_path();
       folder.has_relative_path(); folder = folder.parent_path()) {
    if (is_manifest(folder / manifest_name)) return true;
  }
  return false;
}

void require_usable(const fs::path& durable_dir) {
  if (access((nearest_folder(durable_dir) / ".").c_str(), W_OK | X_OK) != 0)
    throw FileError("write in", durable_dir, errno);
  if (!file_exists(durable_dir)) return;
  require_own_folder(durable_dir);
  if (!RunView::exists(durable_dir)) return;
  throw Error(Status::kUsage, durable_dir.string() + " is a run, and cannot be a durable directory too",
              "name a new directory");
}

bool has_same_bytes(const fs::path& a, const fs::path& b) {
  if (!file_exists(b)) return false;
  const File first = File::open(a), second = File::open(b);
  const u64 bytes = first.size();
  if (second.size() != bytes) return false;
  std::vector<u8> ours(kMiB), theirs(kMiB);
  for (u64 at = 0; at < bytes; at += kMiB) {
    throw_if_stopped();
    if (first.read_at(ours, at) != second.read_at(theirs, at) || ours != theirs) return false;
  }
  return true;
}

}  // namespace

fs::path durable_of(const fs::path& run_dir) {
  file_exists(run_dir / kDurableLink);
  const fs::path target = link_target(run_dir / kDurableLink);
  return target.empty() ? target : run_dir / target;
}

bool holds_run(const fs::path& durable_dir) { return file_exists(durable_dir / kManifestCopy); }

fs::path last_place_of_run(const fs::path& durable_dir) {
  return read_note(durable_dir / kRunPathFile).value_or("");
}

void check_durable_links(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path before = durable_of(run_dir), durable = durable_dir.empty() ? before : durable_dir;
  const bool holds = !durable.empty() && holds_run(durable);
  if (holds) refuse_other_run(run_dir, durable);
  if (!before.empty() && !is_same(before, durable) && serves(before, run_dir)) {
    if (!other_user(before, run_dir).empty()) return;  // A copy gets one of its own.
    throw Error(Status::kUsage,
                fmt::format("{} already has the durable directory {}", run_dir.string(), before.string()),
                "name that one, or move it whole and then name its new place");
  }
  if (holds) return;
  if (!before.empty() && !(is_same(before, durable) && file_exists(before / kHintsFolder)))
    refuse_dangling(run_dir, before);
  for (const char* name : linked_folders(run_dir, run_dir)) {
    if (!file_exists(run_dir / name) && !link_target(run_dir / name).empty())
      refuse_dangling(run_dir, link_target(run_dir / name).parent_path());
  }
}

void check_durable(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path durable = durable_dir.empty() ? durable_of(run_dir) : durable_dir;
  if (!durable.empty() && is_within(durable, run_dir)) {
    throw Error(Status::kUsage, fmt::format("the durable directory {} is inside the run", durable.string()),
                "choose one on storage that is not purged");
  }
  check_durable_links(run_dir, durable);
  if (durable.empty()) return;
  require_usable(durable);
  if (file_exists(run_dir)) require_own_folder(run_dir);
  require_owner(run_dir / kDurableLink);
}

bool link_to_durable(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path durable = fs::weakly_canonical(fs::absolute(durable_dir));
  const std::vector folders = linked_folders(run_dir, durable);
  const auto linked = [&](const char* name) { return seems_same(run_dir / name, durable / name); };
  const bool whole = RunView::exists(run_dir) && seems_same(run_dir / kDurableLink, durable) &&
                     std::ranges::all_of(folders, linked);
  if (whole && seems_same(read_unsynced(durable / kRunPathFile).value_or(""), run_dir)) return false;
  check_durable(run_dir, durable_dir);
  const fs::path before = durable_of(run_dir);
  const bool restoring = !RunView::exists(run_dir);
  if (restoring) {
    require_unwritable_manifest(durable / kManifestCopy);
  } else if (!holds_run(durable)) {
    require_unwritable_manifest(run_dir / kManifestFile);
    make_folders(durable);
    if (!before.empty() && !is_same(before, durable)) {
      for (const char* name : folders) copy_entry(before / name, durable / name);
      for (const char* name : {kKeySeedFile, kRunSeedFile}) copy_own_seed(before / name, durable / name);
    }
    copy_entry(run_dir / kManifestFile, durable / kManifestCopy);
    refuse_other_run(run_dir, durable);  // Another run may have been quicker.
  }
  // A restore leaves the record as it is, since this node may know the run by another path.
  if (!restoring || last_place_of_run(durable).empty())
    replace_text(durable / kRunPathFile, fs::absolute(run_dir).lexically_normal().string(), Access::kUmask);
  if (whole) return false;
  make_folders(run_dir);
  copy_own_seed(run_dir / kRunSeedFile, durable / kRunSeedFile);
  // This link comes first, so that the next job completes what a kill leaves.
  make_link(run_dir / kDurableLink, durable);
  remove_tree(run_dir / kRunSeedFile);
  for (const char* name : folders) make_link(run_dir / name, durable / name);
  if (restoring) copy_entry(durable / kManifestCopy, run_dir / kManifestFile);
  close_to_others(run_dir);
  return true;
}

bool restore_run(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path durable = durable_dir.empty() ? durable_of(run_dir) : durable_dir;
  const bool present = RunView::exists(run_dir);
  if (durable.empty() || !(holds_run(durable) || (present && !durable_of(run_dir).empty()))) {
    check_durable(run_dir, durable);
    return present;
  }
  link_to_durable(run_dir, durable);
  if (!present) say(fmt::format("{} is restored from {}", run_dir.string(), durable.string()));
  return true;
}

void restore_run_elsewhere(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path last = last_place_of_run(durable_dir);
  if (RunView::exists(run_dir) || last.empty()) return void(restore_run(run_dir, durable_dir));
  if (!other_user(durable_dir, run_dir).empty()) {
    throw Error(Status::kUsage,
                fmt::format("the run of {} is still at {}", durable_dir.string(), last.string()),
                "name that one, or move it");
  }
  require_usable(durable_dir);
  replace_text(durable_dir / kRunPathFile, fs::absolute(run_dir).lexically_normal().string(), Access::kUmask);
  try {
    restore_run(run_dir, durable_dir);
  } catch (const Error&) {
    replace_text(durable_dir / kRunPathFile, last.string(), Access::kUmask);
    throw;
  }
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path within = fs::relative(fs::absolute(path), fs::absolute(folder));
  return !within.empty() && *within.begin() != "..";
}

bool lies_in_a_run(const fs::path& path) { return lies_below(path, kManifestFile); }
bool lies_in_a_durable(const fs::path& path) { return lies_below(path, kManifestCopy); }

void copy_secret_key(const fs::path& from, const fs::path& to) {
  despite_passing_faults(folder_of(to), [&] {
    const TemporaryName temporary(temporary_beside(to));
    File file = File::create(temporary.path(), Access::kOwner);
    copy_bytes(file, File::open(from), UINT64_MAX, throw_if_stopped);
    file.sync_and_close();
    if (!has_same_bytes(from, temporary.path()))
      throw Error(Status::kStorage, "the copy of " + from.string() + " does not read back as it was written");
    replace_file(temporary.path(), to);
  });
  remove_temporaries_beside(to);
}

void keep_secret_key(const fs::path& run_dir, const fs::path& secret_key) {
  const fs::path durable = durable_of(run_dir), copy = durable / kSecretKeyFile;
  if (durable.empty()) return;
  try {
    const std::string fingerprint = KeyHeader::of(secret_key).fingerprint;
    if (file_exists(copy) && KeyHeader::of(copy).fingerprint != fingerprint)
      throw Error(Status::kUsage, copy.string() + " is another key");
    if (!has_same_bytes(secret_key, copy)) copy_secret_key(secret_key, copy);
    if (read_note(durable / kFingerprintFile) != fingerprint + "\n")
      replace_text(durable / kFingerprintFile, fingerprint + "\n", Access::kUmask);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    say(Error(error.status(),
              fmt::format("warning: key.sec is not kept in the durable directory: {}", error.what()),
              fmt::format("correct that, and run `pqrsa resume {}`; or copy it yourself", run_dir.string())));
  }
}

}  // namespace pqrsa
