// A node's own disk, as scratch space for one process.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "storage/files/retry_policy.h"

namespace pqrsa {

// A file without a name, so that nothing of it outlasts the process, however that ends. It throws FileError.
// Threads may share one.
class NamelessFile {
 public:
  explicit NamelessFile(fs::path folder);
  NamelessFile(const NamelessFile&) = delete;
  ~NamelessFile();

  // Returns the offset.
  u64 append(ConstBytes data);
  void read(Bytes out, u64 offset) const;
  // Whether the filesystem can say where on a device it lies, as none in memory can.
  bool has_extents() const;
  // Writes it out and drops it from the system's cache, so that reading can be timed.
  void evict() const;
  // Gives the space back, where the filesystem can.
  void discard(u64 offset, u64 bytes);

 private:
  fs::path folder_;
  int fd_;
  std::atomic<u64> end_ = 0;
  std::mutex mutex_;
  std::map<u64, u64> holes_;  // From where to where.
};

// What a folder offers for such a file.
struct LocalDisk {
  fs::path folder;
  u64 free_bytes = 0;
  std::string shortcoming;  // Why it offers nothing, as in "is held in memory".

  // Of the folder that the user has named, or else of TMPDIR. That is not taken if other nodes may share it.
  // What a folder in memory held would count as the rank's memory, so it adds nothing.
  static LocalDisk of(const fs::path& named);

  // Whether that path lies on it too.
  bool is_that_of(const fs::path& path) const;
};

}  // namespace pqrsa
