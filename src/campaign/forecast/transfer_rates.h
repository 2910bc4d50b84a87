// How fast ranks move bytes: to each other, to their own disks, and to the shared filesystem.
#pragma once

#include <filesystem>
#include <set>

#include "base/record.h"
#include "engine/scheduling/transport.h"
#include "storage/files/files.h"

namespace pqrsa {

// For each byte that a rank receives, while it sends as many.
struct WireCost {
  double seconds = 0, cpu_seconds = 0, page_faults = 0;
};
PQRSA_RECORD(WireCost, seconds, cpu_seconds, page_faults)

// Zero where there is nothing to measure.
struct LinkRates {
  WireCost parcels;  // Distinct ones, from one holder to another, without the cipher.
  WireCost
      short_parcels;  // The same with short ones, each asked for by itself, as a task that computes does.
  WireCost plain;     // MPI's own sends, between a few buffers that are used again.
  WireCost uncached;  // The same from distinct buffers, which no cache holds.
  double local_per_byte = 0;

  // What a parcel takes beyond its bytes.
  double cpu_seconds_per_parcel() const;

  // Every rank calls this at once, and all get the slowest rank's rates. `local_dir` may be empty.
  static LinkRates measure(Transport& transport, const std::filesystem::path& local_dir, double seconds);
};
PQRSA_RECORD(LinkRates, parcels, short_parcels, plain, uncached, local_per_byte)

// How fast all the ranks of a job together move bytes on the shared filesystem.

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
