// How fast all the ranks of a job together move bytes on the shared filesystem.
#pragma once

#include <set>

#include "base/record.h"
#include "engine/scheduling/transport.h"
#include "storage/files/files.h"

namespace pqrsa {

struct FilesystemRate {
  u64 bytes = 0;       // Written and synced, and then read again, by all the ranks.
  double seconds = 0;  // Of the slowest.
  u64 free_bytes = 0;
  std::set<std::string> hosts;  // Those that could write there.

  // Every rank calls this at once, and writes a file of up to 1 GiB in `folder`, on all its threads. Only
  // rank 0 gets the sums.
  static FilesystemRate measure(Transport& transport, const fs::path& folder, double seconds);

  double bytes_per_second() const { return real(bytes) / seconds; }
};
PQRSA_RECORD(FilesystemRate, bytes, seconds, free_bytes, hosts)

}  // namespace pqrsa
