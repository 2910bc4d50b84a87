#pragma once

#include "base/types.h"

namespace pqrsa {

// While one exists, the program's random names and secrets follow from `seed`. For tests with one thread.
class SeededRandomness {
 public:
  explicit SeededRandomness(u64 seed);
  SeededRandomness(const SeededRandomness&) = delete;
  ~SeededRandomness();
};

}  // namespace pqrsa
