// The time and the bytes that this process has spent on files.
#pragma once

#include "base/types.h"

namespace pqrsa {

// Seconds in file I/O and sealing. Of a parallel loop, one thread counts.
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

u64 bytes_read();
u64 bytes_written();
void count_read(u64 bytes);
void count_written(u64 bytes);

}  // namespace pqrsa
