#include "engine/journal.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/clock.h"
#include "base/machine.h"
#include "run/manifest.h"
#include "store/shard.h"

namespace pqrsa {
namespace {

constexpr const char* kPastFolder = "jobs/past";
constexpr u64 kRecentJobs = 32;

fs::path status_path(const fs::path& run_dir, const std::string& job_id) {
  return run_dir / kJobsFolder / (job_id + ".json");
}

std::optional<JobStatus> status_in(const std::optional<std::string>& text) {
  try {
    auto status = Json::parse(text.value_or("")).get<JobStatus>();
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
      std::optional<std::string> text = read_bulletin(path);
      if (!text) text = read_note(path);  // It is listed, so its name is stale or it has just gone.
      if (std::optional<JobStatus> status = status_in(text)) by_id[path.stem()] = std::move(*status);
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

// A failed write may have left part of a line, which the next must not continue.
void Journal::record(const Json& record) {
  std::string line = to_text(record) + "\n";
  bool failed = false;
  despite_passing_faults(run_dir_, [&] {
    if (std::exchange(failed, true)) {
      timings_.emplace(open_timings(run_dir_, job_id_));
      line.insert(0, "\n");
    }
    timings_->write(bytes_of(line));
  });
}

void Journal::beat(const JobStatus& status) const {
  post_bulletin(status_path(run_dir_, job_id_), to_text(status) + "\n");
}

std::optional<JobStatus> read_job_status(const fs::path& run_dir, const std::string& job_id) {
  const fs::path path = status_path(run_dir, job_id);
  const std::optional<JobStatus> recent = status_in(read_bulletin(path));
  return recent ? recent : status_in(read_bulletin(run_dir / kPastFolder / path.filename()));
}

std::vector<JobStatus> read_job_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kPastFolder, run_dir / kJobsFolder});
}

std::vector<JobStatus> read_recent_statuses(const fs::path& run_dir) {
  return read_statuses({run_dir / kJobsFolder});
}

u64 count_past_jobs(const fs::path& run_dir) { return list_folder(run_dir / kPastFolder).size(); }

void read_timings(const fs::path& run_dir,
                  const std::function<void(const std::string&, const Json&)>& visit) {
  for (const fs::path& path : list_folder(run_dir / kTimingsFolder)) {
    if (path.extension() != ".jsonl") continue;
    const File file = File::open(path);
    std::string text, piece(kMiB, '\0');
    for (u64 size = 1; size != 0;) {
      size = file.read(writable_bytes_of(piece));
      text += size == 0 ? "\n" : piece.substr(0, size);
      u64 start = 0;
      for (u64 end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
        const Json record = Json::parse(&text[start], &text[end], nullptr, false);
        if (record.is_object() && record.contains("type")) visit(path.stem(), record);
      }
      text.erase(0, start);
    }
  }
}

void sweep_dead_jobs(const fs::path& run_dir) {
  std::error_code ignored;
  for (const fs::path& folder : list_folder(run_dir / temporaries_of(""))) {
    const std::optional<JobStatus> status = read_job_status(run_dir, folder.filename());
    if (status && !status->alive()) remove_tree(folder);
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
