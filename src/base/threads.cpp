#include "base/threads.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <numeric>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace pqrsa {
namespace {

std::atomic<bool> interrupt{false};
thread_local LoopRunner* loop_runner = nullptr;

// Sites export these for programs with one team of threads. As it loads, libgomp would bind the main thread
// to the first place, so every other thread would inherit one CPU. It would also start each team from that
// place, whichever thread or rank it belongs to. A rank's CPUs are those that its launcher gave it.
void hide_openmp_placement(int, char**, char** variables) {
  static char blank[] = "PQRSA_IGNORED=OpenMP placement";
  for (; *variables != nullptr; ++variables) {
    for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "OMP_DYNAMIC"}) {
      if (std::string_view(*variables).starts_with(name)) *variables = blank;
    }
  }
}

// How many of these threads the system lets this process start.
u64 count_startable(u64 wanted) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard closed(gate);
  try {
    while (threads.size() < wanted) threads.emplace_back([&] { const std::lock_guard passed(gate); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that is the limit.
  }
  return threads.size();
}

// libgomp ends the process if it cannot make a thread, so they are tried first. A rank has two teams, and a
// few other threads.
u64 allowed_threads(u64 wanted) {
  constexpr u64 kTeams = 2, kOthers = 6;
  static std::mutex mutex;
  static u64 most_tried = 1, most_allowed = 1;
  const std::lock_guard lock(mutex);
  if (wanted > most_tried && most_allowed == most_tried) {
    most_tried = wanted;
    const u64 started = count_startable(kTeams * wanted + kOthers);
    most_allowed = std::max(most_allowed, (started - std::min(started, kOthers)) / kTeams);
    if (most_allowed < wanted)
      say(refused_by_system(
              fmt::format("using {} of {} threads, since no more can be started", most_allowed, wanted))
              .what());
  }
  return std::min(wanted, most_allowed);
}

// This section runs before any library's constructor, and so before unsetenv can be used.
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto* kBeforeLibraries = hide_openmp_placement;

class LoopTimer : public LoopRunner {
 public:
  explicit LoopTimer(u64 threads) : threads_(threads) {}

  std::vector<std::vector<double>> loops;

  u64 threads() const override { return threads_; }
  void run(u64 count, const std::function<void(u64)>& body) override {
    std::vector<double>& items = loops.emplace_back(count);
    double last = thread_cpu_seconds();
    for (u64 i = 0; i < count; ++i) {
      body(i);
      const double now = thread_cpu_seconds();
      items[i] = now - std::exchange(last, now);
    }
  }

 private:
  u64 threads_;
};

}  // namespace

void set_thread_count(u64 threads) { omp_set_num_threads(static_cast<int>(allowed_threads(threads))); }

u64 thread_count() {
  if (loop_runner != nullptr) return loop_runner->threads();
  return omp_in_parallel() != 0 ? 1 : omp_get_max_threads();
}

LoopsOn::LoopsOn(LoopRunner* runner) : before_(std::exchange(loop_runner, runner)) {}

LoopsOn::~LoopsOn() { loop_runner = before_; }

void parallel_for(u64 count, const std::function<void(u64)>& body) {
  if (count < 2 || thread_count() == 1) {
    for (u64 i = 0; i < count; ++i) body(i);
    return;
  }
  if (LoopRunner* runner = loop_runner) {
    const LoopsOn inside(nullptr);
    return runner->run(count, body);
  }
  std::exception_ptr failure;
  std::atomic<bool> failed{false};
#pragma omp parallel for schedule(dynamic)
  for (u64 i = 0; i < count; ++i) {
    try {
      if (!failed) body(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_ranges(u64 count, const std::function<void(u64, u64)>& body) {
  const u64 parts = std::min(count, thread_count());
  parallel_for(parts, [&](u64 part) { body(count * part / parts, count * (part + 1) / parts); });
}

void parallel_or_within(u64 count, u64 sharing, const std::function<void(u64)>& body) {
  if (count >= std::min(thread_count(), sharing)) return parallel_for(count, body);
  for (u64 i = 0; i < count; ++i) body(i);
}

void parallel_pieces(u64 count, u64 unit_bytes, const std::function<void(u64, u64)>& body) {
  const u64 piece = 256 * kKiB / unit_bytes;
  parallel_ranges(ceil_div(count, piece), [&](u64 first, u64 last) {
    body(first * piece, std::min(count, last * piece) - first * piece);
  });
}

void set_interrupt(bool requested) { interrupt = requested; }

void throw_if_interrupted() {
  if (interrupt.load(std::memory_order_relaxed)) throw Interrupted();
}

double makespan(const std::vector<double>& items, u64 cores) {
  std::vector<double> ends(cores);
  for (const double item : items) {
    std::ranges::pop_heap(ends, std::greater());
    ends.back() += item;
    std::ranges::push_heap(ends, std::greater());
  }
  return std::ranges::max(ends);
}

IdealTimes IdealTimes::of(u64 threads, const std::vector<u64>& cores, const std::function<void()>& work) {
  CHECK(thread_count() == 1);  // Loops within an item stay on its thread.
  LoopTimer timer(threads);
  const LoopsOn timed(&timer);
  const double start = thread_cpu_seconds();
  work();
  IdealTimes times{thread_cpu_seconds() - start, {}, timer.loops.size()};
  for (const u64 count : cores) {
    double& seconds = times.seconds.emplace_back(times.work_seconds);
    for (const std::vector<double>& items : timer.loops)
      seconds += makespan(items, count) - std::reduce(items.begin(), items.end());
  }
  return times;
}

}  // namespace pqrsa
