// Files that survive a kill: written under a temporary name, synced, then published.
#pragma once

#include <utility>

#include "storage/files/system.h"
#include "storage/files/temporaries.h"

namespace pqrsa {

// Under any umask, only its owner can write to a new file or folder.
enum class Access { kOwner, kUmask };

// These two stand for the process's own descriptors, whatever those are.
constexpr const char* kStandardInput = "/dev/stdin";
constexpr const char* kStandardOutput = "/dev/stdout";

// True for those, and for a pipe or device: it can be read or written only once, from start to end.
bool is_stream(const fs::path& path);

// Reads and writes at an offset are safe from many threads. A read waits out a passing fault. A write
// cannot, and throws it for despite_passing_faults.
class File {
 public:
  // The file that has this name now, even if this host has seen another under it.
  static File open(const fs::path& path);
  // Spares the server that question, for a file whose content shows whether it is the right one.
  static File open_as_seen(const fs::path& path);
  // Never for reading too: an NFS client would then read and write back whole pages, over another node's
  // bytes.
  static File open_for_update(const fs::path& path);
  static File open_for_append(const fs::path& path);
  static File create(const fs::path& path, Access access);  // Fails if it exists.

  File(File&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), inode_(other.inode_), path_(std::move(other.path_)) {}
  ~File();

  const fs::path& path() const { return path_; }
  u64 inode() const { return inode_; }

  u64 size() const;
  u64 links() const;  // The names that it has.
  bool is_regular() const;
  void resize(u64 bytes) const;
  void seek(u64 offset) const;

  // Its size, inode and times: these change if the file does.
  std::string stamp() const;
  // The part of the stamp that a new name leaves alone.
  std::string identity() const;

  // Returns how much was read, which is less than asked only at the end of the file.
  u64 read_at(Bytes out, u64 offset) const;
  u64 read(Bytes out) const;

  void write_at(ConstBytes data, u64 offset) const;
  void write(ConstBytes data) const;

  // Hints, which return at once: that these bytes will be read, and that what is written may go to the disk.
  void expect(u64 offset, u64 bytes) const;
  void begin_sync(u64 from, u64 to) const;

  // On NFS a quota error can first appear here.
  void sync_and_close();

 private:
  File(const fs::path& path, int flags, Access access);
  i64 renewing(i64 result) const;

  int fd_ = -1;
  u64 inode_ = 0;
  fs::path path_;
};

// Copies up to `bytes` from one file's position to the other's, and returns how many. `poll` may throw, to
// stop it.
u64 copy_bytes(const File& to, const File& from, u64 bytes, const std::function<void()>& poll);

// Both write the whole text or nothing. The first leaves an existing file alone, and then returns false.
bool publish_text(const fs::path& path, std::string_view text, Access access);
void replace_text(const fs::path& path, std::string_view text, Access access);

// Refuses a file longer than `most_bytes`.
std::string read_text(const fs::path& path, u64 most_bytes);
// For a small file that jobs pass among themselves: nothing if it does not exist.
std::optional<std::string> read_note(const fs::path& path);

// For a file that is replaced often, so that a stale or lost version does no harm. They neither sync nor
// wait for a name, and a failure counts as no file.
void replace_unsynced(const fs::path& path, std::string_view text);
std::optional<std::string> read_unsynced(const fs::path& path);

}  // namespace pqrsa
