#include "storage/files/names.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/threads.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

thread_local bool is_in_task = false;

std::atomic<bool> listings_trusted{false};

bool is_absence(int code) { return code == ENOENT || code == ENOTDIR; }

std::optional<struct stat> look(const fs::path& path, bool follow_link) {
  struct stat status {};
  const int code = error_of(path, [&] { return system_calls().stat(status, path, follow_link); });
  if (code != 0 && !is_absence(code)) throw FileError("read", path, code, true);
  return code == 0 ? std::optional(status) : std::nullopt;
}

int list(std::vector<FolderEntry>& entries, const fs::path& folder) {
  return error_of(folder, [&] { return system_calls().list(entries, folder); });
}

// Other clients, such as NFS's, look a name up afresh when it is opened. A FUSE client need not, and shows
// a replaced file only by the inode in the listing, if it gives one.
bool is_other_inode(const fs::path& folder, const FolderEntry& entry, const struct stat& seen) {
  constexpr u64 kFuseMagic = 0x65735546, kUnknownInode = 0xffffffff;
  struct statfs status {};
  return entry.inode != seen.st_ino && entry.inode != kUnknownInode && statfs(folder.c_str(), &status) == 0 &&
         static_cast<u64>(status.f_type) == kFuseMagic;
}

// Whether the listings on the way to `path` contradict what this host sees there.
bool is_stale(const fs::path& path, int links_left = 8) {
  if (!path.has_relative_path() || links_left == 0) return false;
  const fs::path folder = folder_of(path);
  const std::string name = path.filename();
  if (name.empty()) return is_stale(path.parent_path(), links_left);
  if (name == "." || name == "..") return false;
  const std::optional<struct stat> seen = look(path, false);
  std::vector<FolderEntry> entries;
  if (const int code = list(entries, folder); code != 0)
    return is_absence(code) && (seen || is_stale(folder, links_left));
  const auto entry = std::ranges::find(entries, name, &FolderEntry::name);
  if (!seen) return entry != entries.end();
  if (entry != entries.end() && S_ISLNK(seen->st_mode))
    return is_stale(folder / link_target(path), links_left - 1);
  // Listings leave out what is mounted on demand and folders of snapshots, and may spell in another case.
  const std::optional<struct stat> above = look(folder, true);
  if (above && above->st_dev != seen->st_dev) return false;
  if (entry != entries.end()) return is_other_inode(folder, *entry, *seen) || !look(path, true);
  const auto alike = [&](const FolderEntry& other) {
    return strcasecmp(other.name.c_str(), name.c_str()) == 0;
  };
  return !(S_ISDIR(seen->st_mode) && name.starts_with('.')) && std::ranges::none_of(entries, alike);
}

bool await_change(const fs::path& path, double seconds, const std::function<bool()>& has_changed) {
  for (Retries retries(seconds); !has_changed();) {
    if (seconds > 0 && listings_trusted && !is_stale(path)) return has_changed();
    throw_if_interrupted();
    if (!retries.wait()) return false;
  }
  return true;
}

void sync_folder_of(const fs::path& path) {
  const fs::path folder = folder_of(path);
  const int code = error_of(folder, [&] {
    const int fd = system_calls().open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
    if (fd < 0) return 0;  // A folder may be writable and not readable.
    const int result = system_calls().fsync(fd), cause = errno;
    close(fd);
    errno = cause;
    return result;
  });
  if (code != 0 && code != EINVAL && code != ENOENT) throw FileError("sync", folder, code, true);
}

int remove_name(const fs::path& path, int flags) {
  return error_of(path, [&] { return system_calls().unlink(path, flags); });
}

enum class Removal { kOver, kUnseen, kHeldUp };

Removal remove_what_shows(const fs::path& path) {
  const int code = remove_name(path, 0);
  if (code != EISDIR && code != EPERM) return code == ENOENT ? Removal::kUnseen : Removal::kOver;
  std::vector<FolderEntry> entries;
  list(entries, path);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  bool stale = false;
  for (const FolderEntry& entry : entries)
    stale = remove_what_shows(path / entry.name) != Removal::kOver || stale;
  return remove_name(path, AT_REMOVEDIR) == ENOTEMPTY && stale ? Removal::kHeldUp : Removal::kOver;
}

// On NFS, link can report failure after succeeding, so the outcome is read from the files.
int link_unless_taken(const fs::path& from, const fs::path& to) {
  for (Retries retries(stale_seconds(to));;) {
    const int code = error_of_change({from, folder_of(to)}, [&] { return system_calls().link(from, to); });
    if (code == 0) return 0;
    if (file_exists(to)) {
      const std::optional<struct stat> ours = look(from, false), named = look(to, false);
      return ours && named && ours->st_ino == named->st_ino && ours->st_dev == named->st_dev ? 0 : EEXIST;
    }
    // The name that was in the way may have been a stale one, or else it is one that does not show yet.
    if (code != EEXIST || !link_target(to).empty() || !retries.wait()) return code;
  }
}

}  // namespace

bool seems_to_exist(const fs::path& path) { return look(path, true).has_value(); }

bool file_exists(const fs::path& path) {
  if (const double seconds = stale_seconds(path); seconds > 0) {
    for (Retries retries(seconds); is_stale(path) && retries.wait();) continue;
  }
  return seems_to_exist(path);
}

bool await_file(const fs::path& path, double seconds) {
  return await_change(path, seconds, [&] {
    if (is_in_task) throw_if_interrupted();
    return seems_to_exist(path);
  });
}

bool await_replacement(const fs::path& path, u64 inode, double seconds) {
  return await_change(path, seconds, [&] {
    const std::optional<struct stat> seen = look(path, true);
    return !seen || seen->st_ino != inode;
  });
}

TrustInListings::TrustInListings(bool trust) {
  listings_trusted = trust;
  is_in_task = true;
}
TrustInListings::~TrustInListings() { listings_trusted = is_in_task = false; }

int error_of_change(const std::vector<fs::path>& needed, const std::function<i64()>& call) {
  int code = error_of(needed.back(), call);
  if (code != ENOENT) return code;
  for (Retries retries(stale_seconds(needed.back()));
       code == ENOENT && std::ranges::all_of(needed, file_exists) && retries.wait();)
    code = error_of(needed.back(), call);
  return code;
}

fs::path nearest_folder(fs::path dir) {
  for (dir = fs::absolute(dir); !file_exists(dir);) dir = dir.parent_path();
  return dir;
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Another host may have made the folder, and then it exists for mkdir and for nothing else until it shows.
void make_folders(const fs::path& path) {
  if (path.empty() || seems_to_exist(path)) return;
  constexpr double kLeastSeconds = 0.1;  // A job that completes the run may be removing a folder above it.
  for (Retries retries(std::max(kLeastSeconds, stale_seconds(path)));;) {
    make_folders(path.parent_path());
    const int code = error_of(path, [&] { return system_calls().mkdir(path); });
    if (code == 0) return sync_folder_of(path);
    if (code == EEXIST && file_exists(path)) return;
    const bool may_be_stale = code == ENOENT || (code == EEXIST && link_target(path).empty());
    if (!may_be_stale || !retries.wait())
      throw FileError("create", path, code == EEXIST ? ENOENT : code, true);
  }
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::vector<FolderEntry> entries;
  const int code = error_of_change({path}, [&] { return system_calls().list(entries, path); });
  if (code != 0 && code != ENOENT) throw FileError("list", path, code, true);
  std::vector<fs::path> paths;
  paths.reserve(entries.size());
  for (const FolderEntry& entry : entries) paths.push_back(path / entry.name);
  std::ranges::sort(paths);
  return paths;
}

fs::path link_target(const fs::path& path) {
  std::string target;
  return error_of(path, [&] { return system_calls().readlink(target, path); }) == 0 ? target : "";
}

void remove_tree(const fs::path& path) {
  if (remove_what_shows(path) != Removal::kHeldUp) return;
  for (Retries retries(stale_seconds(path)); retries.wait() && remove_what_shows(path) == Removal::kHeldUp;)
    continue;
}

std::string temporary_suffix(const fs::path& path, const char* extension) {
  return "-" + to_hex(Sha256().add(path.filename().string()).finish()).substr(0, 16) + extension;
}

fs::path temporary_beside(const fs::path& path, const std::string& owner) {
  return path.parent_path() / (kTemporaryPrefix + owner + "-" + random_hex(8) + temporary_suffix(path));
}

fs::path part_beside(const fs::path& path, const std::string& owner) {
  return temporary_beside(path, owner).replace_extension(kPartExtension);
}

bool publish_file(const fs::path& from, const fs::path& to) {
  const IoTimer timer;
  int code = link_unless_taken(from, to);
  // BeeGFS before 7.4, and AFS, link only within a folder. They do move files between folders.
  if ((code == EXDEV || code == EPERM) && folder_of(from) != folder_of(to)) {
    const fs::path beside = temporary_beside(to);
    try {
      replace_file(from, beside);
      return publish_file(beside, to);
    } catch (const FileError& error) {
      remove_name(beside, 0);
      throw error.told_of("write", to);
    }
  }
  if (code == EPERM || code == ENOTSUP || code == ENOSYS) {  // As on FAT.
    code = error_of(to, [&] { return system_calls().rename_exclusive(from, to); });
    if (code == EINVAL || code == ENOTSUP || code == ENOSYS) throw NoHardLinks(to);
  }
  if (code != 0 && code != EEXIST) throw FileError("write", to, code, true);
  remove_name(from, 0);
  sync_folder_of(to);
  return code == 0;
}

// A rename too can report failure after succeeding.
void replace_file(const fs::path& from, const fs::path& to) {
  const IoTimer timer;
  const std::optional<struct stat> ours = look(from, false);
  const int code = error_of_change({from, folder_of(to)}, [&] { return system_calls().rename(from, to); });
  if (code != 0) {
    const std::optional<struct stat> named = file_exists(to) ? look(to, false) : std::nullopt;
    if (!named || (ours ? ours->st_ino != named->st_ino : file_exists(from)))
      throw FileError("write", to, code, true);
  }
  sync_folder_of(to);
}

std::optional<u64> disk_used_bytes(const fs::path& folder, double most_seconds) {
  constexpr u64 kStatBlockBytes = 512;
  const double deadline = steady_seconds() + most_seconds;
  u64 bytes = 0;
  for (std::vector<fs::path> folders{folder}; !folders.empty();) {
    std::error_code error;  // Jobs delete folders as they go.
    fs::directory_iterator entry(folders.back(), error);
    for (folders.pop_back(); !error && entry != end(entry); entry.increment(error)) {
      if (steady_seconds() > deadline) return std::nullopt;
      struct stat status {};
      if (lstat(entry->path().c_str(), &status) != 0) continue;
      bytes += status.st_blocks * kStatBlockBytes;
      if (S_ISDIR(status.st_mode)) folders.push_back(entry->path());
    }
  }
  return bytes;
}

}  // namespace pqrsa
