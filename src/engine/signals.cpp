#include "engine/signals.h"

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

namespace pqrsa {
namespace {

constexpr std::array<std::pair<int, const char*>, 4> kStopSignals{
    {{SIGUSR1, "SIGUSR1"}, {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGHUP, "SIGHUP"}}};

std::atomic<int> caught{0};

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught = signal; };
  action.sa_flags = SA_RESTART;
  for (const auto& [signal, name] : kStopSignals) {
    struct sigaction before {};
    sigaction(signal, &action, &before);
    if (signal == SIGHUP && before.sa_handler == SIG_IGN) sigaction(signal, &before, nullptr);
  }
}

const char* stop_signal() {
  for (const auto& [signal, name] : kStopSignals) {
    if (signal == caught) return name;
  }
  return nullptr;
}

}  // namespace pqrsa
