#include "storage/run/ownership.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "storage/files/system.h"
#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/manifest.h"
#include "storage/store/catalog.h"

namespace pqrsa {
namespace {

constexpr mode_t kOthersWrite = S_IWGRP | S_IWOTH, kOthersAnything = S_IRWXG | S_IRWXO, kAllModes = 07777;

mode_t mode_of(const fs::path& path) {
  const std::optional<struct stat> status = status_of(path, true);
  return status ? status->st_mode & kAllModes : 0;
}

void check_owner(const fs::path& path, const std::optional<struct stat>& status) {
  if (!status || status->st_uid == geteuid() || status->st_uid == 0) return;
  throw Error(
      Status::kUsage, fmt::format("{} belongs to another user, number {}", path.string(), status->st_uid),
      "a run holds only what its own user wrote; work as that user, remove it, or use a new directory");
}

void take_away(const fs::path& path, mode_t mode, mode_t rights) {
  if ((mode & rights) == 0) return;
  const int code = error_of(path, [&] { return system_calls().chmod(path, mode & kAllModes & ~rights); });
  if (code != 0 && code != ENOENT) throw FileError("change the mode of", path, code, true);
}

// A folder is closed before it is read, so nothing is added behind this. Shards vouch for themselves, and
// are too many to look at.
void close_tree(const fs::path& path, bool may_hold_links) {
  const std::optional<struct stat> status = status_of(path, false);
  if (!status) return;
  check_owner(path, status);
  if (S_ISLNK(status->st_mode)) {
    if (may_hold_links) return;
    throw Error(Status::kUsage, path.string() + " is a link, which no job made",
                "if it leads into the run's durable directory, name that by --durable; or else remove it");
  }
  if (path.filename() == fs::path(kFinishedFile).filename()) return;  // Its mode is its evidence.
  take_away(path, status->st_mode, kOthersWrite);
  if (!S_ISDIR(status->st_mode)) return;
  const bool made_of_links = path.filename() == "leases" || path.filename() == "reserved";
  for (const fs::path& entry : list_folder(path)) {
    if (entry.extension() != ".h5") close_tree(entry, may_hold_links || made_of_links);
  }
}

void close_folder(const fs::path& path) {
  require_own_folder(path);
  if (!others_can_write(path)) return;
  take_away(path, mode_of(path), kOthersWrite);
  say(fmt::format("others could write in {}; now only you can", path.string()));
}

}  // namespace

std::optional<struct stat> status_of(const fs::path& path, bool follow_link) {
  struct stat status {};
  const int code = error_of(path, [&] { return system_calls().stat(status, path, follow_link); });
  if (code != 0 && code != ENOENT && code != ENOTDIR) throw FileError("read", path, code, true);
  return code == 0 ? std::optional(status) : std::nullopt;
}

bool others_can_write(const fs::path& path) { return (mode_of(path) & kOthersWrite) != 0; }

void require_owner(const fs::path& path) {
  for (const bool follow_link : {false, true}) check_owner(path, status_of(path, follow_link));
}

void require_unwritable(const fs::path& path) {
  require_owner(path);
  if (!others_can_write(path)) return;
  throw Error(Status::kUsage,
              fmt::format("others can write to {}, whose mode is {:03o}", path.string(), mode_of(path)),
              "if you are sure that nobody has, run `chmod go-w` on it");
}

void require_private(const fs::path& path) {
  require_owner(path);
  if ((mode_of(path) & kOthersAnything) == 0) return;
  throw Error(Status::kUsage,
              fmt::format("others can read or write {}, whose mode is {:03o}", path.string(), mode_of(path)),
              "if you are sure that nobody has, run `chmod 600` on it; or else start a new run");
}

void require_unwritable_manifest(const fs::path& path) {
  Manifest::read(path).format == kUnsignedRunFormat ? require_owner(path) : require_unwritable(path);
}

void require_own_folder(const fs::path& path) {
  require_owner(path);
  const std::optional<struct stat> status = status_of(path, true);
  if (!status || (status->st_mode & kOthersWrite) == 0) return;
  if (status->st_uid == geteuid() && (status->st_mode & S_ISVTX) == 0) return;
  throw Error(Status::kUsage, path.string() + " is a folder that other users share",
              "name a new folder within it");
}

void make_private(const fs::path& path) { take_away(path, mode_of(path), kOthersAnything); }

void copy_own_seed(const fs::path& from, const fs::path& to) {
  if (!file_exists(from)) return;
  from.filename() == kRunSeedFile ? require_private(from) : require_unwritable(from);
  keep_seed(to, read_seed(from));
}

void close_to_others(const fs::path& run_dir) {
  close_folder(run_dir);
  for (const char* name : {kHintsFolder, kJobsFolder, kTimingsFolder, kUsersFolder}) {
    // Another job may be moving them to a durable directory, whose link it makes first.
    const bool moved = !link_target(run_dir / name).empty() && !durable_of(run_dir).empty();
    close_tree(run_dir / name, moved);
  }
  require_owner(run_dir / kDurableLink);
  if (const fs::path durable = durable_of(run_dir); !durable.empty()) {
    close_folder(durable);
    close_tree(durable / "slurm", true);
    for (const char* name : {kHintsFolder, kJobsFolder, kTimingsFolder, kUsersFolder})
      close_tree(durable / name, false);
  }
  for (const char* name : {kWorkFolder, kSpoolFile, kVerdictFile}) close_tree(run_dir / name, false);
  for (const char* name : {kPublicKeyFile, kSecretKeyFile}) close_tree(run_dir / name, true);
}

}  // namespace pqrsa
