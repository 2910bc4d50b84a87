#include "storage/files/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/stop.h"
#include "base/units.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

constexpr u64 kMostNoteBytes = 16 * kMiB;

// Repeats a read until it has filled `out` or meets the end of the file.
template <class Call>
u64 read_fully(Bytes out, const fs::path& path, Call call) {
  const IoTimer timer;
  u64 done = 0;
  for (i64 moved = 1; moved != 0 && done < out.size(); done += moved) {
    const Bytes part = out.subspan(done, std::min(out.size() - done, kGiB));
    if (const int code = error_of(path, [&] { return moved = call(part, done); }); code != 0)
      throw FileError("read", path, code, true);
  }
  count_read(done);
  return done;
}

template <class Call>
void write_fully(ConstBytes data, const fs::path& path, Call call) {
  const IoTimer timer;
  for (u64 done = 0; done < data.size();) {
    const i64 moved = call(data.subspan(done, std::min(data.size() - done, kGiB)), done);
    if (moved == 0 || (moved < 0 && errno != EINTR))
      throw FileError("write", path, moved == 0 ? ENOSPC : errno);
    if (moved < 0) StoppableWait::heed_stop();
    done += std::max<i64>(moved, 0);
  }
  count_written(data.size());
}

// Or a socket or a terminal. Unlike fstat, this asks no file server.
bool is_pipe(int fd) { return lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE; }

int open_descriptor(const fs::path& path, int flags, Access access) {
  if (path == kStandardInput || path == kStandardOutput)
    return dup(path == kStandardInput ? STDIN_FILENO : STDOUT_FILENO);
  return system_calls().open(path, flags | O_CLOEXEC, access == Access::kOwner ? 0600 : 0644);
}

struct stat status_of(int fd, const fs::path& path) {
  struct stat status {};
  if (const int code = error_of(path, [&] { return fstat(fd, &status); }); code != 0)
    throw FileError("read", path, code, true);
  return status;
}

std::string identity_of(const struct stat& status) {
  return fmt::format("{} {} {}.{}", status.st_size, status.st_ino, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

// Gives the text a temporary name beside `path`, and that name to `name_it`.
void write_beside(const fs::path& path, std::string_view text, Access access,
                  const std::function<void(const fs::path&)>& name_it) {
  despite_passing_faults(path, [&] {
    const TemporaryName temporary(temporary_beside(path));
    try {
      File file = File::create(temporary.path(), access);
      file.write(bytes_of(text));
      file.sync_and_close();
    } catch (const FileError& error) {
      throw error.told_of("write", path);
    }
    name_it(temporary.path());
  });
}

std::string text_of(const File& file, u64 most_bytes) {
  std::string text, piece(64 * kKiB, '\0');
  while (const u64 size = file.read(writable_bytes_of(piece))) {
    text.append(piece, 0, size);
    if (text.size() > most_bytes) {
      throw Error(Status::kUsage, file.path().string() + " is longer than " + format_size(most_bytes),
                  "check that it is the right file");
    }
  }
  return text;
}

}  // namespace

File::File(const fs::path& path, int flags, Access access) : path_(path) {
  u64 tries = 0;
  const int code = error_of_change({(flags & O_CREAT) != 0 ? folder_of(path) : path},
                                   [&] { return ++tries, fd_ = open_descriptor(path, flags, access); });
  if (code == EEXIST && tries > 1) throw FileError("write", path, EIO);  // A try that failed has made it.
  if (code != 0) throw FileError(flags == O_RDONLY ? "read" : "write", path, code, true);
  if (flags == O_RDONLY) inode_ = status_of(fd_, path).st_ino;
}

File File::open(const fs::path& path) {
  if (is_stream(path)) {
    const StoppableWait wait(true);
    return open_as_seen(path);
  }
  file_exists(path);
  File file = open_as_seen(path);
#ifdef STATX_BASIC_STATS  // Its size and times may be cached too.
  struct statx status {};
  statx(file.fd_, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
#endif
  return file;
}

File File::open_as_seen(const fs::path& path) { return {path, O_RDONLY, Access::kOwner}; }
File File::open_for_update(const fs::path& path) {
  const StoppableWait wait(is_stream(path));
  return {path, O_WRONLY, Access::kOwner};
}
File File::open_for_append(const fs::path& path) {
  return {path, O_WRONLY | O_CREAT | O_APPEND, Access::kUmask};
}
File File::create(const fs::path& path, Access access) { return {path, O_RDWR | O_CREAT | O_EXCL, access}; }

File::~File() {
  if (fd_ >= 0) close(fd_);
}

u64 File::size() const { return status_of(fd_, path_).st_size; }

u64 File::links() const { return status_of(fd_, path_).st_nlink; }

std::string File::identity() const { return identity_of(status_of(fd_, path_)); }

std::string File::stamp() const {
  const struct stat status = status_of(fd_, path_);
  return fmt::format("{} {}.{}", identity_of(status), status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

bool File::is_regular() const { return !is_stream(path_); }

void File::resize(u64 bytes) const {
  if (ftruncate(fd_, static_cast<off_t>(bytes)) != 0) throw FileError("write", path_, errno);
}

void File::seek(u64 offset) const {
  if (lseek(fd_, static_cast<off_t>(offset), SEEK_SET) < 0) throw FileError("seek in", path_, errno);
}

// A stale handle stays so. The next try gets a new one to the same file, or else the file is gone.
i64 File::renewing(i64 result) const {
  if (result >= 0 || errno != ESTALE || inode_ == 0) return result;
  const int fresh = open_descriptor(path_, O_RDONLY, Access::kOwner);
  struct stat status {};
  if (fresh < 0) return -1;
  const bool gone = fstat(fresh, &status) == 0 && status.st_ino != inode_;
  if (!gone && lseek(fresh, lseek(fd_, 0, SEEK_CUR), SEEK_SET) >= 0) dup3(fresh, fd_, O_CLOEXEC);
  close(fresh);
  errno = gone ? ENOENT : ESTALE;
  return -1;
}

u64 File::read_at(Bytes out, u64 offset) const {
  return read_fully(out, path_, [&](Bytes part, u64 done) {
    return renewing(system_calls().pread(fd_, part, offset + done));
  });
}

u64 File::read(Bytes out) const {
  const StoppableWait wait(is_pipe(fd_));
  return read_fully(out, path_, [&](Bytes part, u64) {
    return renewing(as_if_blocking(fd_, POLLIN, [&] { return ::read(fd_, part.data(), part.size()); }));
  });
}

void File::write_at(ConstBytes data, u64 offset) const {
  write_fully(data, path_,
              [&](ConstBytes part, u64 done) { return system_calls().pwrite(fd_, part, offset + done); });
}

void File::write(ConstBytes data) const {
  const StoppableWait wait(is_pipe(fd_));
  write_fully(data, path_, [&](ConstBytes part, u64) {
    return as_if_blocking(fd_, POLLOUT, [&] { return ::write(fd_, part.data(), part.size()); });
  });
}

void File::expect(u64 offset, u64 bytes) const {
  posix_fadvise(fd_, static_cast<off_t>(offset), static_cast<off_t>(bytes), POSIX_FADV_WILLNEED);
}

// Without a flag to wait, this leaves a failure for the sync to report.
void File::begin_sync(u64 from, u64 to) const {
  sync_file_range(fd_, static_cast<off_t>(from), static_cast<off_t>(to - from), SYNC_FILE_RANGE_WRITE);
}

void File::sync_and_close() {
  const IoTimer timer;
  if (system_calls().fsync(fd_) != 0 && errno != EINVAL)  // A pipe gives EINVAL.
    throw FileError("write", path_, errno);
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

bool publish_text(const fs::path& path, std::string_view text, Access access) {
  bool ours = false;
  write_beside(path, text, access, [&](const fs::path& temporary) { ours = publish_file(temporary, path); });
  return ours;
}

void replace_text(const fs::path& path, std::string_view text, Access access) {
  write_beside(path, text, access, [&](const fs::path& temporary) { replace_file(temporary, path); });
}

std::string read_text(const fs::path& path, u64 most_bytes) { return text_of(File::open(path), most_bytes); }

std::optional<std::string> read_note(const fs::path& path) {
  try {
    return read_text(path, kMostNoteBytes);
  } catch (const FileError& error) {
    if (error.code() != ENOENT && error.code() != ENOTDIR) throw;
    return std::nullopt;
  }
}

void replace_unsynced(const fs::path& path, std::string_view text) {
  const fs::path fresh = path.string() + ".new";
  const int fd = open_descriptor(fresh, O_WRONLY | O_CREAT | O_TRUNC, Access::kUmask);
  if (fd < 0) return;
  const bool whole = system_calls().pwrite(fd, bytes_of(text), 0) == std::ssize(text);
  if (close(fd) != 0 || !whole || system_calls().rename(fresh, path) != 0) system_calls().unlink(fresh, 0);
}

std::optional<std::string> read_unsynced(const fs::path& path) {
  int fd = -1;
  if (error_of(path, [&] { return fd = open_descriptor(path, O_RDONLY, Access::kOwner); }) != 0)
    return std::nullopt;
  std::string text, piece(64 * kKiB, '\0');
  i64 size = 0;
  while ((size = system_calls().pread(fd, writable_bytes_of(piece), text.size())) > 0 &&
         text.size() < kMostNoteBytes)
    text.append(piece, 0, size);
  close(fd);
  return size == 0 ? std::optional(text) : std::nullopt;
}

}  // namespace pqrsa
