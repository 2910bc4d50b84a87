#include "storage/files/io_meter.h"

#include <omp.h>

#include <atomic>

#include "base/clock.h"

namespace pqrsa {
namespace {

std::atomic<u64> total_read{0}, total_written{0};
std::atomic<double> total_io_seconds{0};
thread_local u64 open_timers = 0;

}  // namespace

double io_seconds() { return total_io_seconds; }

IoTimer::IoTimer() : start_(steady_seconds()) { ++open_timers; }

IoTimer::~IoTimer() {
  if (--open_timers == 0 && omp_get_thread_num() == 0) total_io_seconds += steady_seconds() - start_;
}

u64 bytes_read() { return total_read; }
u64 bytes_written() { return total_written; }
void count_read(u64 bytes) { total_read += bytes; }
void count_written(u64 bytes) { total_written += bytes; }

}  // namespace pqrsa
