#include "engine/scheduling/reporter.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/machine.h"
#include "base/units.h"
#include "engine/scheduling/signals.h"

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

constexpr double kDisplaySeconds = 0.25;
constexpr double kSweepSeconds = 300;
constexpr double kSweepSecondsPerJob = 10;  // A sweep reads the file of each.
constexpr double kMostDiskSeconds = 60;
constexpr double kMostShare = 0.999;  // Until the run is done.

}  // namespace

std::string describe_progress(const JobStatus& status) {
  const StageProgress& meter = status.current();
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

Reporter::Reporter(Leases& leases, RunProgress& run_progress, JobStatus identity,
                   const MasterOptions& options, const Master& master)
    : run_dir_(leases.run_dir()),
      watch_(leases.watch()),
      run_progress_(run_progress),
      master_(master),
      status_(std::move(identity)) {
  run_time_at_start_ = latest_run_time(read_recent_statuses(run_dir_)) - (unix_seconds() - status_.started);
  status_.host = host_name();
  status_.process_namespace = process_namespace();
  status_.slurm_attempt = slurm_attempt();
  status_.pid = getpid();
  status_.lease_seconds = options.lease_seconds;
  status_.beat_seconds = std::min(std::max(0.5, options.visibility_seconds / 8), options.lease_seconds / 4);
}

bool Reporter::step(double now) {
  if (now < next_display_) return false;
  next_display_ = now + kDisplaySeconds;
  refresh(now);
  display_.show(status_);
  if (now < next_beat_) return false;
  run_progress_.share_with_others(now, status_.meters);
  beat(now);
  if (now >= next_sweep_) sweep(now);
  return true;
}

void Reporter::beat(double now) {
  if (now < next_beat_) return;
  next_beat_ = now + status_.beat_seconds;
  stamp(now);
  post_job_status(run_dir_, status_);
}

void Reporter::stamp(double now) {
  status_.updated = unix_seconds();
  status_.seconds = now;
  status_.run_time = run_time_at_start_ + now;
}

// A large run is too much for `status` to measure in its second. So the oldest living job does, on the side.
void Reporter::sweep(double now) {
  watch_.remove_files_of_dead_jobs(now);
  const std::vector<JobStatus> jobs = read_recent_statuses(run_dir_);
  file_away_dead_jobs(run_dir_, jobs);
  // The first sweep only begins to watch the jobs of other nodes.
  next_sweep_ = now + (next_sweep_ == 0 ? std::min(kSweepSeconds, 1.5 * status_.lease_seconds)
                                        : std::max(kSweepSeconds, kSweepSecondsPerJob * real(jobs.size())));
  others_rate_ = 0;
  for (const JobStatus& job : jobs)
    others_rate_ += job.seems_alive() && job.id != status_.id ? job.share_rate : 0;
  const auto oldest = std::ranges::find_if(jobs, &JobStatus::seems_alive);
  if (disk_bytes_.valid() || (oldest != jobs.end() && oldest->id != status_.id)) return;
  std::packaged_task<std::optional<u64>()> measure(
      [dir = run_dir_] { return disk_used_bytes(dir, kMostDiskSeconds); });
  auto bytes = measure.get_future();
  try {
    std::thread(std::move(measure)).detach();
    disk_bytes_ = std::move(bytes);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): no thread can be spared for it.
  }
}

void Reporter::finish(double now, const Ending& ending) {
  refresh(now);
  if (ending.next != Next::kDone) run_progress_.share_with_others(now, status_.meters);
  status_.running = false;
  status_.idle = ending.idle;
  status_.signal = decisive_signal();
  status_.next = ending.next;
  status_.status = ending.status;
  status_.waits_until = ending.waits_until;
  if (ending.status != Status::kDone && ending.status != Status::kStopped) status_.error = ending.message;
  post_job_status(run_dir_, status_);
}

void Reporter::refresh(double now) {
  stamp(now);
  status_.cores = master_.cores();
  status_.saved_seconds = master_.saved_seconds();
  status_.records = master_.records();
  status_.idle_core_seconds = master_.idle_core_seconds();
  status_.meters = master_.meters();
  for (StageProgress& meter : status_.meters) {
    if (!run_progress_.counts(meter)) meter.unit.clear();
  }
  if (disk_bytes_.valid() && disk_bytes_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    if (const std::optional<u64> bytes = disk_bytes_.get()) {
      status_.disk_bytes = *bytes;
      status_.disk_measured = status_.updated;
    }
  }
  const StageProgress& meter = status_.current();
  if (const std::string busy = master_.busy_stage(); !busy.empty() && !run_progress_.counts(meter))
    status_.busy_stage = busy;
  if (meter.stage != stage_) {
    stage_ = meter.stage;
    stage_since_ = now;
    stage_work_ = master_.work_added(stage_);
  }
  const u64 added = master_.work_added(stage_) - stage_work_;
  status_.rate = added == 0 ? 0 : real(added) / (now - stage_since_);
  if (run_progress_.weighed()) reckon_time_left(now);
}

// The pace of a search says little of the products that follow, so those start afresh.
void Reporter::reckon_time_left(double now) {
  std::vector<StageProgress> added = status_.meters;
  for (StageProgress& meter : added) meter.done = master_.work_added(meter.stage);
  const double share = run_progress_.share_added(added);
  if (const bool counting = run_progress_.counts(status_.current());
      std::exchange(counting_, counting) && !counting) {
    pace_since_ = now;
    pace_share_ = share;
  }
  status_.share_done = std::min(kMostShare, run_progress_.share_done(status_.meters));
  status_.share_rate = share > pace_share_ ? (share - pace_share_) / (now - pace_since_) : 0;
  status_.reckon(status_.share_rate + others_rate_);
}

}  // namespace pqrsa
