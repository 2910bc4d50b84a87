#include "engine/journal.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>

#include "base/clock.h"
#include "base/machine.h"
#include "store/run.h"

namespace pqrsa {
namespace {

constexpr const char* kPastFolder = "jobs/past";
constexpr u64 kRecentJobs = 32;

fs::path status_path(const fs::path& run_dir, const std::string& job_id) {
  return run_dir / kJobsFolder / (job_id + ".json");
}

std::optional<JobStatus> read_status(const fs::path& path) {
  std::ifstream in(path);
  try {
    auto status = Json::parse(in).get<JobStatus>();
    if (!status.meters.empty()) return status;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// A job that was filed away and then woke is in both folders. The later one counts.
std::vector<JobStatus> read_statuses(const std::vector<fs::path>& folders) {
  std::map<std::string, JobStatus> by_id;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : list_folder(folder)) {
      if (path.extension() != ".json") continue;
      if (std::optional<JobStatus> status = read_status(path)) by_id[path.stem()] = std::move(*status);
    }
  }
  std::vector<JobStatus> statuses;
  statuses.reserve(by_id.size());
  for (auto& entry : by_id) statuses.push_back(std::move(entry.second));
  return statuses;
}

File open_timings(const fs::path& run_dir, const std::string& job_id) {
  make_folders(run_dir / kJobsFolder);
  make_folders(run_dir / kTimingsFolder);
  return File::open_for_append(run_dir / kTimingsFolder / (job_id + ".jsonl"));
}

}  // namespace

const Meter& JobStatus::current() const {
  const auto open = std::ranges::find_if(meters, [](const Meter& meter) { return meter.done < meter.total; });
  return open == meters.end() ? meters.back() : *open;
}

bool JobStatus::alive() const {
  if (!running || unix_seconds() - updated > lease_seconds + beat_seconds) return false;
  return process_namespace != pqrsa::process_namespace() || kill(static_cast<pid_t>(pid), 0) == 0 ||
         errno == EPERM;
}

std::string new_job_id() {
  const double now = unix_seconds();
  const auto whole = static_cast<std::time_t>(now);
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z-{}", fmt::gmtime(whole),
                     static_cast<int>(1000 * (now - static_cast<double>(whole))), random_hex(3));
}

Journal::Journal(fs::path run_dir, std::string job_id)
    : run_dir_(std::move(run_dir)), job_id_(std::move(job_id)), timings_(open_timings(run_dir_, job_id_)) {}

void Journal::record(const Json& record) { timings_.write(bytes_of(to_text(record) + "\n")); }

void Journal::beat(const JobStatus& status) const {
  const fs::path path = status_path(run_dir_, job_id_);
  const TemporaryName temporary(path.string() + ".new");
  std::ofstream out(temporary.path());
  out << to_text(status) << "\n";
  out.close();
  std::error_code ignored;
  if (out) fs::rename(temporary.path(), path, ignored);
}

std::optional<JobStatus> read_job_status(const fs::path& run_dir, const std::string& job_id) {
  const fs::path path = status_path(run_dir, job_id);
  const std::optional<JobStatus> recent = read_status(path);
  return recent ? recent : read_status(run_dir / kPastFolder / path.filename());
}

std::vector<JobStatus> read_job_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kPastFolder, run_dir / kJobsFolder});
}

std::vector<JobStatus> read_recent_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kJobsFolder});
}

u64 count_past_jobs(const fs::path& run_dir) {
  std::error_code ignored;
  return std::distance(fs::directory_iterator(run_dir / kPastFolder, ignored), {});
}

void read_timings(const fs::path& run_dir,
                  const std::function<void(const std::string&, const Json&)>& visit) {
  for (const fs::path& path : list_folder(run_dir / kTimingsFolder)) {
    if (path.extension() != ".jsonl") continue;
    std::ifstream in(path);
    if (!in) throw FileError("read", path, errno);
    for (std::string line; std::getline(in, line);) {
      const Json record = Json::parse(line, nullptr, false);
      if (record.is_object() && record.contains("type")) visit(path.stem(), record);
    }
  }
}

void sweep_dead_jobs(const fs::path& run_dir) {
  std::error_code ignored;
  for (const fs::path& folder : list_folder(run_dir / temporaries_of(""))) {
    const std::optional<JobStatus> status = read_job_status(run_dir, folder.filename());
    if (status && !status->alive()) fs::remove_all(folder, ignored);
  }
  std::vector<JobStatus> dead = read_recent_statuses(run_dir);
  std::erase_if(dead, std::mem_fn(&JobStatus::alive));
  std::ranges::sort(dead, std::greater(), &JobStatus::updated);
  for (u64 i = kRecentJobs; i < dead.size(); ++i) {
    const fs::path path = status_path(run_dir, dead[i].id);
    fs::create_directory(run_dir / kPastFolder, ignored);
    fs::rename(path, run_dir / kPastFolder / path.filename(), ignored);
  }
}

}  // namespace pqrsa
