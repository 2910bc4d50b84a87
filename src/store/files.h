// Files that survive a kill: written under a temporary name, synced, then published.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/types.h"

namespace pqrsa {

namespace fs = std::filesystem;

// "cannot ACTION PATH: REASON", with a hint that suits the errno value.
class FileError : public Error {
 public:
  FileError(const std::string& action, const fs::path& path, int code);
  int code() const { return code_; }

 private:
  int code_;
};

enum class Access { kOwner, kUmask };

// These two stand for the process's own descriptors, whatever those are.
constexpr const char* kStandardInput = "/dev/stdin";
constexpr const char* kStandardOutput = "/dev/stdout";

// True for those, and for a pipe or device: it can be read or written only once, from start to end.
bool is_stream(const fs::path& path);

// Reads and writes at an offset are safe from many threads.
class File {
 public:
  static File open(const fs::path& path);
  // Never for reading too: an NFS client would then read and write back whole pages, over another node's
  // bytes.
  static File open_for_update(const fs::path& path);
  static File open_for_append(const fs::path& path);
  static File create(const fs::path& path, Access access);  // Fails if it exists.

  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  ~File();

  const fs::path& path() const { return path_; }

  u64 size() const;
  bool is_regular() const;
  void resize(u64 bytes) const;
  void seek(u64 offset) const;

  // Its size, inode and times: these change if the file does.
  std::string stamp() const;

  // Returns how much was read, which is less than asked only at the end of the file.
  u64 read_at(Bytes out, u64 offset) const;
  u64 read(Bytes out) const;

  void write_at(ConstBytes data, u64 offset) const;
  void write(ConstBytes data) const;

  // On NFS a quota error can first appear here.
  void sync_and_close();

 private:
  File(const fs::path& path, int flags, Access access);

  int fd_;
  fs::path path_;
};

// Copies up to `bytes` from one file's position to the other's, and returns how many. `poll` may throw, to
// stop it.
u64 copy_bytes(const File& to, const File& from, u64 bytes, const std::function<void()>& poll);

// A name that is unlinked when this goes out of scope.
class TemporaryName {
 public:
  explicit TemporaryName(fs::path path) : path_(std::move(path)) {}
  TemporaryName(const TemporaryName&) = delete;
  ~TemporaryName();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// A fresh hidden name in the same folder.
fs::path temporary_beside(const fs::path& path);

bool file_exists(const fs::path& path);
void make_folders(const fs::path& path);

// The entries of a folder, sorted; none if it does not exist.
std::vector<fs::path> list_folder(const fs::path& path);

// Gives a synced file the name `to`, durably, and takes away the name `from`. If `to` exists it stays as it
// is, and the result is false.
bool publish_file(const fs::path& from, const fs::path& to);
void replace_file(const fs::path& from, const fs::path& to);

// Both write the whole text or nothing. The first leaves an existing file alone, and then returns false.
bool publish_text(const fs::path& path, std::string_view text, Access access);
void replace_text(const fs::path& path, std::string_view text, Access access);

// Refuses a file longer than `most_bytes`.
std::string read_text(const fs::path& path, u64 most_bytes);

// True on a filesystem that is known to belong to one node.
bool is_local_filesystem(const fs::path& path);

// What the files below a folder take up, without following links. Nothing if that takes too long to count.
std::optional<u64> disk_used_bytes(const fs::path& folder, double most_seconds);

// Seconds that this process has spent in file I/O and sealing. Of a parallel loop, one thread counts.
double io_seconds();

// Adds its lifetime to io_seconds. Timers may nest.
class IoTimer {
 public:
  IoTimer();
  IoTimer(const IoTimer&) = delete;
  ~IoTimer();

 private:
  double start_;
};

// Bytes that this process has moved through File.
u64 bytes_read();
u64 bytes_written();

}  // namespace pqrsa
