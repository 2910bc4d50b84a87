#include "storage/files/temporaries.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <set>

#include "base/crypto.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

constexpr const char* kFolderPrefix = "pqrsa-tmp-";

struct OwnNames {
  std::mutex mutex;
  std::set<fs::path> paths;
};

// Never destroyed, since an abandoned task may outlive any destructor.
OwnNames& own_names() {
  static auto* const names = new OwnNames;
  return *names;
}

void note_own(const fs::path& path) {
  const std::scoped_lock lock(own_names().mutex);
  own_names().paths.insert(path);
}

// A folder that cannot be listed has nothing that can be removed.
std::vector<fs::path> matching(const fs::path& folder, const std::string& start, const std::string& end) {
  std::vector<FolderEntry> entries;
  error_of(folder, [&] { return system_calls().list(entries, folder); });
  std::vector<fs::path> paths;
  for (const FolderEntry& entry : entries) {
    if (entry.name.starts_with(start) && entry.name.ends_with(end)) paths.push_back(folder / entry.name);
  }
  return paths;
}

void remove_files(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    if (file_exists(path)) error_of(path, [&] { return system_calls().unlink(path, 0); });
  }
}

// On a shared filesystem a lock may hold on one host alone, so a host judges only its own folders.
std::string prefix_in(const fs::path& parent) {
  utsname names{};
  if (is_local_filesystem(parent) || uname(&names) != 0) return kFolderPrefix;
  return kFolderPrefix + to_hex(Sha256().add(std::string(names.nodename)).finish()).substr(0, 8) + "-";
}

enum class Lock { kTaken, kRefused, kUnsupported };

// The lock lasts while `fd` is open. It is refused for a folder that is held or gone, and means nothing on
// one that seems another user's.
Lock lock_folder(int& fd, const fs::path& path) {
  fd = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0) return Lock::kRefused;
  if (flock(fd, LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK ? Lock::kRefused : Lock::kUnsupported;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return Lock::kRefused;
  return status.st_uid == geteuid() ? Lock::kTaken : Lock::kUnsupported;
}

}  // namespace

TemporaryName::TemporaryName(fs::path path) : path_(std::move(path)) { note_own(path_); }

TemporaryName::~TemporaryName() {
  error_of(path_, [&] { return system_calls().unlink(path_, 0); });
  const std::scoped_lock lock(own_names().mutex);
  own_names().paths.erase(path_);
}

NewFolders::NewFolders(const fs::path& dir) {
  for (fs::path path = fs::absolute(dir); !file_exists(path); path = path.parent_path())
    made_.push_back(path);
  make_folders(dir);
}

NewFolders::~NewFolders() {
  if (std::uncaught_exceptions() == 0) return;
  for (const fs::path& path : made_) system_calls().unlink(path, AT_REMOVEDIR);
}

void remove_temporaries_beside(const fs::path& path) {
  remove_files(matching(folder_of(path), kTemporaryPrefix, temporary_suffix(path)));
}

void remove_parts_beside(const fs::path& path, const std::string& spared_owner) {
  std::vector<fs::path> parts =
      matching(folder_of(path), kTemporaryPrefix, temporary_suffix(path, kPartExtension));
  std::erase_if(parts, [&](const fs::path& part) {
    return part.filename().string().starts_with(kTemporaryPrefix + spared_owner + "-");
  });
  remove_files(parts);
}

void remove_temporaries_of(const std::string& owner, const fs::path& folder) {
  remove_files(matching(folder, kTemporaryPrefix + owner + "-", ""));
}

void remove_first_release_temporaries(const fs::path& folder) {
  std::vector<fs::path> paths = matching(folder, kTemporaryPrefix, ".tmp");
  std::erase_if(paths,
                [](const fs::path& path) { return std::ranges::count(path.filename().string(), '-') != 1; });
  remove_files(paths);
}

// Another process may take a new folder for a dead one before it is locked.
fs::path make_temporary_folder() {
  const fs::path parent = fs::absolute(fs::temp_directory_path()).lexically_normal();
  while (true) {
    std::string path = parent / (prefix_in(parent) + "XXXXXX");
    if (mkdtemp(path.data()) == nullptr) throw FileError("create a folder in", parent, errno);
    int fd = -1;
    if (lock_folder(fd, path) != Lock::kRefused) return note_own(path), path;
    if (fd < 0 && errno != ENOENT) throw FileError("read", path, errno);
    close(fd);
  }
}

void remove_dead_temporary_folders(const std::function<void(const fs::path&)>& before) {
  std::error_code unusable;
  const fs::path parent = fs::temp_directory_path(unusable);
  if (unusable) return;
  for (const fs::path& path : matching(parent, prefix_in(parent), "")) {
    int fd = -1;
    if (lock_folder(fd, path) == Lock::kTaken) {
      before(path);
      remove_tree(path);
    }
    close(fd);
  }
}

void remove_own_leftovers() {
  std::unique_lock lock(own_names().mutex);
  const std::set<fs::path> paths = own_names().paths;
  lock.unlock();
  for (const fs::path& path : paths) remove_tree(path);
}

}  // namespace pqrsa
