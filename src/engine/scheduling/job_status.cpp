#include "engine/scheduling/job_status.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <map>

#include "base/clock.h"
#include "base/machine.h"
#include "storage/files/system.h"
#include "storage/run/manifest.h"
#include "storage/store/shard.h"

namespace pqrsa {
namespace {

constexpr std::array<std::string_view, 4> kWords{"work", "big-node", "stopped", "done"};

constexpr const char* kPastFolder = "jobs/past";
constexpr u64 kRecentJobs = 32;

fs::path status_path(const fs::path& run_dir, const std::string& job_id) {
  return run_dir / kJobsFolder / (job_id + ".json");
}

std::optional<JobStatus> status_in(const std::optional<std::string>& text) {
  const auto status = Document::read<JobStatus>(text.value_or(""));
  return status && !status->meters.empty() ? status : std::nullopt;
}

bool is_fresh(const JobStatus& job, double time) {
  return std::abs(unix_seconds() - time) <= job.lease_seconds + job.beat_seconds;
}

// A job that was filed away and then woke is in both folders. The later one counts.
std::vector<JobStatus> read_statuses(const std::vector<fs::path>& folders) {
  std::map<std::string, JobStatus> by_id;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : list_folder(folder)) {
      if (path.extension() != ".json") continue;
      std::optional<std::string> text = read_unsynced(path);
      if (!text) text = read_note(path);  // It is listed, so its name is stale or it has just gone.
      std::optional<JobStatus> status = status_in(text);
      if (!status) continue;
      if (struct stat file{}; status->running && !is_fresh(*status, status->updated) &&
                              system_calls().stat(file, path, true) == 0)
        status->file_time = static_cast<double>(file.st_mtime);
      by_id[path.stem()] = std::move(*status);
    }
  }
  std::vector<JobStatus> statuses;
  statuses.reserve(by_id.size());
  for (auto& entry : by_id) statuses.push_back(std::move(entry.second));
  return statuses;
}

constexpr const char* kStopFile = "jobs/stopped";

void post(const fs::path& path, const std::string& text) {
  make_folders(path.parent_path());
  try {
    publish_text(path, text + "\n", Access::kUmask);
  } catch (const Error&) {  // A full disk still takes an empty file, and must not keep a run from stopping.
    File::open_for_append(path);
  }
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

template <>
void json_nodes::write(Json& node, const Next& value) {
  set(node, std::string(kWords.at(static_cast<u64>(value))));
}

template <>
void json_nodes::read(Next& value, const Json& node) {
  std::string word;
  get(word, node);
  const auto found = std::ranges::find(kWords, word);
  value = found == kWords.end() ? Next::kWork : static_cast<Next>(found - kWords.begin());
}

const StageProgress& JobStatus::current() const {
  const auto open =
      std::ranges::find_if(meters, [](const StageProgress& meter) { return meter.done < meter.total; });
  return open == meters.end() ? meters.back() : *open;
}

bool JobStatus::has_ended() const {
  return !running || (process_namespace == pqrsa::process_namespace() &&
                      kill(static_cast<pid_t>(pid), 0) != 0 && errno != EPERM);
}

bool JobStatus::seems_alive() const {
  return !has_ended() && (is_fresh(*this, updated) || is_fresh(*this, file_time));
}

std::string new_job_id() {
  const double now = unix_seconds();
  const auto whole = static_cast<std::time_t>(now);
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z-{}", fmt::gmtime(whole),
                     static_cast<int>(1000 * (now - static_cast<double>(whole))), random_hex(3));
}

void post_job_status(const fs::path& run_dir, const JobStatus& status) {
  replace_unsynced(status_path(run_dir, status.id), Document(status).text() + "\n");
}

std::optional<JobStatus> read_job_status(const fs::path& run_dir, const std::string& job_id) {
  const fs::path path = status_path(run_dir, job_id);
  const std::optional<JobStatus> recent = status_in(read_unsynced(path));
  return recent ? recent : status_in(read_unsynced(run_dir / kPastFolder / path.filename()));
}

std::vector<JobStatus> read_job_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kPastFolder, run_dir / kJobsFolder});
}

std::vector<JobStatus> read_recent_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kJobsFolder});
}

u64 count_past_jobs(const fs::path& run_dir) { return list_folder(run_dir / kPastFolder).size(); }

double latest_run_time(const std::vector<JobStatus>& jobs) {
  return jobs.empty() ? 0 : std::ranges::max(jobs, {}, &JobStatus::run_time).run_time;
}

void sort_by_last_sign(std::vector<JobStatus>& jobs) {
  std::ranges::sort(jobs, {}, [](const JobStatus& job) { return std::pair(job.run_time, job.updated); });
}

void file_away_dead_jobs(const fs::path& run_dir, std::vector<JobStatus> recent) {
  std::error_code ignored;
  std::vector<JobStatus> dead = std::move(recent);
  std::erase_if(dead, std::mem_fn(&JobStatus::seems_alive));
  sort_by_last_sign(dead);
  std::ranges::reverse(dead);
  for (u64 i = kRecentJobs; i < dead.size(); ++i) {
    const fs::path path = status_path(run_dir, dead[i].id);
    fs::create_directory(run_dir / kPastFolder, ignored);
    fs::rename(path, run_dir / kPastFolder / path.filename(), ignored);
  }
}

void post_stop(const fs::path& run_dir, const std::string& reason) { post(run_dir / kStopFile, reason); }

void lift_stop(const fs::path& run_dir) {
  if (file_exists(run_dir / kStopFile)) fs::remove(run_dir / kStopFile);
}

std::optional<std::string> stop_reason(const fs::path& run_dir) {
  const std::optional<std::string> text = read_note(run_dir / kStopFile);
  if (!text) return std::nullopt;
  return text->empty() ? "stopped" : first_line(*text);
}

void bar_host(const fs::path& run_dir, const std::string& host, const std::string& reason) {
  std::string name = host.substr(0, 200);
  std::ranges::replace(name, '/', '-');
  post(run_dir / kBarredFolder / name, reason);
}

std::map<std::string, std::string> barred_hosts(const fs::path& run_dir) {
  std::map<std::string, std::string> hosts;
  for (const fs::path& path : list_folder(run_dir / kBarredFolder)) {
    if (path.filename().string().starts_with('.')) continue;
    if (const std::optional<std::string> text = read_note(path)) hosts[path.filename()] = first_line(*text);
  }
  return hosts;
}

}  // namespace pqrsa
