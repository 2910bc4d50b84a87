#include "engine/scheduling/signals.h"

#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "storage/files/system.h"
#include "storage/files/temporaries.h"

namespace pqrsa {
namespace {

constexpr std::array<std::pair<int, const char*>, 4> kStopSignals{
    {{SIGUSR1, "SIGUSR1"}, {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGHUP, "SIGHUP"}}};

// The end of the grace is counted down in steps. With this many left, a job gives up on its tasks, then on
// its ranks, then the watchdog gives up on the job, and last on removing files.
constexpr double kTaskSteps = 4, kRankSteps = 3, kJobSteps = 2, kRemovalSteps = 0.25;
constexpr double kStepsInGrace = 8, kLongestStepSeconds = 1;

constexpr double kRemovalSeconds = 2;  // For a command that has no grace.
constexpr double kWatchSeconds = 0.01;

sem_t signalled;
std::atomic<double> grace{0}, signalled_at{INFINITY};
std::atomic<bool> terminated{false};
std::mutex removal_mutex;
std::function<void()> removal;

double until_steps_left(double grace_seconds, double steps) {
  return grace_seconds - steps * std::min(grace_seconds / kStepsInGrace, kLongestStepSeconds);
}

double time_with_steps_left(double steps) { return signalled_at + until_steps_left(grace, steps); }

void on_signal(int number) {
  if (number == SIGTERM) terminated = true;
  for (const auto& [signal, name] : kStopSignals) {
    if (signal == number) note_stop_signal(name);
  }
  sem_post(&signalled);
}

void handle_signals(bool even_ignored) {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const auto& [signal, name] : kStopSignals) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN || (even_ignored && signal != SIGHUP))
      sigaction(signal, &action, nullptr);
  }
}

// Any of these may hang too, on a filesystem or on stderr, so each has a thread of its own.
[[noreturn]] void end_abruptly(double deadline) {
  hold_back_new_files();
  const auto tell = [] {
    say(Error(Status::kStopped, std::string("stopped by ") + stop_signal(), "run the command again"));
  };
  const std::scoped_lock lock(removal_mutex);
  const std::array steps{std::async(std::launch::async, remove_own_leftovers),
                         std::async(std::launch::async, removal), std::async(std::launch::async, tell)};
  for (const auto& step : steps) step.wait_for(std::chrono::duration<double>(deadline - steady_seconds()));
  std::_Exit(static_cast<int>(Status::kStopped));
}

void watch() {
  while (stop_signal() == nullptr) sem_wait(&signalled);
  signalled_at = steady_seconds();
  for (; steady_seconds() < time_with_steps_left(kJobSteps); sleep_seconds(kWatchSeconds))
    StoppableWait::interrupt_all();
  end_abruptly(grace == 0 ? signalled_at + kRemovalSeconds : time_with_steps_left(kRemovalSteps));
}

}  // namespace

void watch_stop_signals() {
  sem_init(&signalled, 0, 0);
  on_abrupt_exit([] {});
  std::thread(watch).detach();
  handle_signals(false);
}

void catch_stop_signals(double grace_seconds) {
  grace = grace_seconds;
  handle_signals(true);
}

void share_stop_signal(const std::string& name) {
  for (const auto& [signal, known] : kStopSignals) {
    if (name == known) on_signal(signal);
  }
}

std::string decisive_signal() {
  return terminated ? "SIGTERM" : (stop_signal() != nullptr ? stop_signal() : "");
}

double task_grace_seconds(double grace_seconds) { return until_steps_left(grace_seconds, kTaskSteps); }

bool stop_is_overdue() { return steady_seconds() >= time_with_steps_left(kRankSteps); }

void on_abrupt_exit(std::function<void()> remove) {
  const std::scoped_lock lock(removal_mutex);
  removal = std::move(remove);
}

}  // namespace pqrsa
