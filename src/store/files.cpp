#include "store/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <omp.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/units.h"

namespace pqrsa {
namespace {

std::atomic<u64> total_read{0}, total_written{0};
std::atomic<double> total_io_seconds{0};
thread_local u64 open_timers = 0;

// A path that is wrong is the user's to correct; anything else is the storage failing.
bool is_wrong_path(int code) {
  return code == ENOENT || code == EISDIR || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
}

std::string hint_for(int code) {
  if (is_wrong_path(code)) return "check the path";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    return "free some space or raise the limit, then run the command again; finished work is kept";
  }
  if (code == EACCES || code == EPERM || code == EROFS)
    return "check the permissions, or choose another place";
  return "check the filesystem, then run the command again; finished work is kept";
}

// Repeats a read or write until it has moved `size` bytes or meets the end of the file.
template <class Call>
u64 transfer(const char* action, const fs::path& path, u64 size, std::atomic<u64>& total, Call call) {
  const IoTimer timer;
  u64 done = 0;
  while (done < size) {
    const ssize_t moved = call(done, std::min(size - done, kGiB));
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) throw FileError(action, path, errno);
    done += std::max<ssize_t>(moved, 0);
  }
  total += done;
  return done;
}

int open_descriptor(const fs::path& path, int flags, Access access) {
  if (path == kStandardInput || path == kStandardOutput)
    return dup(path == kStandardInput ? STDIN_FILENO : STDOUT_FILENO);
  return open(path.c_str(), flags | O_CLOEXEC, access == Access::kOwner ? 0600 : 0666);
}

void sync_folder_of(const fs::path& path) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return;  // A folder may be writable and not readable.
  const int code = fsync(fd) == 0 ? 0 : errno;
  close(fd);
  if (code != 0 && code != EINVAL) throw FileError("sync", folder, code);
}

void write_whole(const fs::path& path, std::string_view text, Access access) {
  File file = File::create(path, access);
  file.write(bytes_of(text));
  file.sync_and_close();
}

}  // namespace

FileError::FileError(const std::string& action, const fs::path& path, int code)
    : Error(is_wrong_path(code) ? Status::kUsage : Status::kStorage,
            "cannot " + action + " " + path.string() + ": " + std::generic_category().message(code),
            hint_for(code)),
      code_(code) {}

File::File(const fs::path& path, int flags, Access access)
    : fd_(open_descriptor(path, flags, access)), path_(path) {
  if (fd_ < 0) throw FileError(flags == O_RDONLY ? "read" : "write", path, errno);
}

File File::open(const fs::path& path) { return {path, O_RDONLY, Access::kOwner}; }
File File::open_for_update(const fs::path& path) { return {path, O_WRONLY, Access::kOwner}; }
File File::open_for_append(const fs::path& path) {
  return {path, O_WRONLY | O_CREAT | O_APPEND, Access::kUmask};
}
File File::create(const fs::path& path, Access access) { return {path, O_RDWR | O_CREAT | O_EXCL, access}; }

File::~File() {
  if (fd_ >= 0) close(fd_);
}

u64 File::size() const {
  struct stat status {};
  if (fstat(fd_, &status) != 0) throw FileError("read", path_, errno);
  return status.st_size;
}

std::string File::stamp() const {
  struct stat status {};
  if (fstat(fd_, &status) != 0) throw FileError("read", path_, errno);
  return fmt::format("{} {} {}.{} {}.{}", status.st_size, status.st_ino, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

bool File::is_regular() const { return !is_stream(path_); }

void File::resize(u64 bytes) const {
  if (ftruncate(fd_, static_cast<off_t>(bytes)) != 0) throw FileError("write", path_, errno);
}

void File::seek(u64 offset) const {
  if (lseek(fd_, static_cast<off_t>(offset), SEEK_SET) < 0) throw FileError("seek in", path_, errno);
}

u64 File::read_at(Bytes out, u64 offset) const {
  return transfer("read", path_, out.size(), total_read, [&](u64 done, u64 size) {
    return pread(fd_, out.data() + done, size, static_cast<off_t>(offset + done));
  });
}

u64 File::read(Bytes out) const {
  return transfer("read", path_, out.size(), total_read,
                  [&](u64 done, u64 size) { return ::read(fd_, out.data() + done, size); });
}

void File::write_at(ConstBytes data, u64 offset) const {
  const u64 written = transfer("write", path_, data.size(), total_written, [&](u64 done, u64 size) {
    return pwrite(fd_, data.data() + done, size, static_cast<off_t>(offset + done));
  });
  if (written != data.size()) throw FileError("write", path_, ENOSPC);
}

void File::write(ConstBytes data) const {
  const u64 written = transfer("write", path_, data.size(), total_written,
                               [&](u64 done, u64 size) { return ::write(fd_, data.data() + done, size); });
  if (written != data.size()) throw FileError("write", path_, ENOSPC);
}

void File::sync_and_close() {
  const IoTimer timer;
  if (fsync(fd_) != 0 && errno != EINVAL) throw FileError("write", path_, errno);  // A pipe gives EINVAL.
  if (close(std::exchange(fd_, -1)) != 0) throw FileError("write", path_, errno);
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return path == kStandardInput || path == kStandardOutput || fs::is_other(path, ignored);
}

u64 copy_bytes(const File& to, const File& from, u64 bytes, const std::function<void()>& poll) {
  std::vector<u8> piece(std::min(bytes, kMiB));
  u64 done = 0;
  while (const u64 size = from.read(Bytes(piece).first(std::min(piece.size(), bytes - done)))) {
    poll();
    to.write(Bytes(piece).first(size));
    done += size;
  }
  return done;
}

TemporaryName::~TemporaryName() { unlink(path_.c_str()); }

fs::path temporary_beside(const fs::path& path) {
  return path.parent_path() / (".pqrsa-" + random_hex(8) + ".tmp");
}

bool file_exists(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return true;
  if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE) throw FileError("read", path, errno);
  return false;
}

void make_folders(const fs::path& path) {
  if (path.empty() || file_exists(path)) return;
  make_folders(path.parent_path());
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) throw FileError("create", path, errno);
  sync_folder_of(path);
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != end(entry); entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error && error.value() != ENOENT && error.value() != ESTALE)
    throw FileError("list", path, error.value());
  std::ranges::sort(entries);
  return entries;
}

// On NFS, link and rename can report failure after succeeding, so the outcome is read from the files.
bool publish_file(const fs::path& from, const fs::path& to) {
  const IoTimer timer;
  const int code = link(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  std::error_code ignored;
  const bool ours = code == 0 || fs::equivalent(from, to, ignored);
  if (!ours && code != EEXIST) throw FileError("write", to, code);
  unlink(from.c_str());
  sync_folder_of(to);
  return ours;
}

void replace_file(const fs::path& from, const fs::path& to) {
  const IoTimer timer;
  const int code = rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  if (code != 0 && (file_exists(from) || !file_exists(to))) throw FileError("write", to, code);
  sync_folder_of(to);
}

bool publish_text(const fs::path& path, std::string_view text, Access access) {
  const TemporaryName temporary(temporary_beside(path));
  try {
    write_whole(temporary.path(), text, access);
  } catch (const FileError& error) {
    throw FileError("write", path, error.code());
  }
  return publish_file(temporary.path(), path);
}

void replace_text(const fs::path& path, std::string_view text, Access access) {
  const TemporaryName temporary(temporary_beside(path));
  write_whole(temporary.path(), text, access);
  replace_file(temporary.path(), path);
}

std::string read_text(const fs::path& path, u64 most_bytes) {
  const File file = File::open(path);
  std::string text, piece(64 * kKiB, '\0');
  while (const u64 size = file.read(writable_bytes_of(piece))) {
    text.append(piece, 0, size);
    if (text.size() > most_bytes) {
      throw Error(Status::kUsage, path.string() + " is longer than " + format_size(most_bytes),
                  "check that it is the right file");
    }
  }
  return text;
}

bool is_local_filesystem(const fs::path& path) {
  constexpr u64 kZfsMagic = 0x2fc12fc1;
  constexpr std::array<u64, 7> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                      F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, kZfsMagic};
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 &&
         std::ranges::count(kLocal, static_cast<u64>(status.f_type)) != 0;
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

double io_seconds() { return total_io_seconds; }

IoTimer::IoTimer() : start_(steady_seconds()) { ++open_timers; }

IoTimer::~IoTimer() {
  if (--open_timers == 0 && omp_get_thread_num() == 0) total_io_seconds += steady_seconds() - start_;
}

u64 bytes_read() { return total_read; }
u64 bytes_written() { return total_written; }

}  // namespace pqrsa
