// Clocks, in seconds.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

namespace pqrsa {

inline double read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

inline double steady_seconds() { return read_clock(CLOCK_MONOTONIC); }
inline double unix_seconds() { return read_clock(CLOCK_REALTIME); }
inline double cpu_seconds() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }  // Of all threads.
inline double thread_cpu_seconds() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

inline void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

template <class Work>
double seconds_of(Work&& work) {
  const double start = steady_seconds();
  work();
  return steady_seconds() - start;
}

// The mean time of as many calls as take about `seconds`, and at least one.
template <class Work>
double mean_seconds(double seconds, const Work& work) {
  const double start = steady_seconds();
  double calls = 0;
  for (; calls == 0 || steady_seconds() - start < seconds; ++calls) work();
  return (steady_seconds() - start) / calls;
}

// The least of a few timings, which is the one that noise touched least.
template <class Work>
double least_seconds_of(int repeats, Work&& work) {
  double least = seconds_of(work);
  for (int i = 1; i < repeats; ++i) least = std::min(least, seconds_of(work));
  return least;
}

}  // namespace pqrsa
