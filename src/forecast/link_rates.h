// How fast a rank gets tiles from another, and from its own disk.
#pragma once

#include <filesystem>

#include "engine/transport.h"

namespace pqrsa {

// In seconds for a byte. Zero where there is nothing to measure.
struct LinkRates {
  double network_per_byte = 0, local_per_byte = 0;

  // Every rank calls this at once, and all get the slowest rank's rates. `local_dir` may be empty.
  static LinkRates measure(Transport& transport, const std::filesystem::path& local_dir, double seconds);
};
PQRSA_RECORD(LinkRates, network_per_byte, local_per_byte)

}  // namespace pqrsa
