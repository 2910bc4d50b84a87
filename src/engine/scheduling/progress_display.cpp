#include "engine/scheduling/progress_display.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace pqrsa {
namespace {

// Lines in a log come at doubling times, and then at this interval.
constexpr double kFirstLineSeconds = 5;
constexpr double kLongestGapSeconds = 1800;
constexpr u64 kBarCells = 16;

u64 terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string describe_progress(const JobStatus& status) {
  const Meter& meter = status.current();
  std::string text = status.busy_stage.empty() ? meter.stage : status.busy_stage;
  if (status.share_done >= 0)
    text += fmt::format(": {:.1f}% of the run", std::floor(1000 * status.share_done) / 10);
  if (status.seconds_left >= 0) text += ", " + format_duration(status.seconds_left) + " left";
  if (meter.unit.empty()) return text;
  text += fmt::format("; {} of {} {}", format_count(meter.done), format_count(meter.total), meter.unit);
  if (status.rate > 0)
    text += fmt::format(", {} an hour", format_count(static_cast<u64>(3600 * status.rate)));
  return text;
}

ProgressDisplay::ProgressDisplay()
    : terminal_(isatty(STDERR_FILENO) != 0), next_line_seconds_(kFirstLineSeconds) {}

ProgressDisplay::~ProgressDisplay() { show_transient(""); }

void ProgressDisplay::show(const JobStatus& status) {
  if (terminal_) {
    const auto filled = static_cast<u64>(kBarCells * std::max(0.0, status.share_done));
    const std::string line =
        fmt::format("[{:-<{}}] {}", std::string(filled, '#'), kBarCells, describe_progress(status));
    show_transient(line.substr(0, terminal_columns() - 1));
  } else if (status.seconds >= next_line_seconds_) {
    next_line_seconds_ = status.seconds + std::min(status.seconds, kLongestGapSeconds);
    say(fmt::format("after {}: {}", format_duration(status.seconds), describe_progress(status)));
  }
}

}  // namespace pqrsa
