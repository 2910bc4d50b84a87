// How fast a rank gets tiles from another, and from its own disk.
#pragma once

#include <filesystem>

#include "engine/scheduling/transport.h"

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

}  // namespace pqrsa
