#include "engine/journal.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "base/clock.h"
#include "base/machine.h"
#include "store/run.h"

namespace pqrsa {
namespace {

// A job is given this long past its last beat, for slow filesystems and clocks that disagree.
constexpr double kSilenceSeconds = 120;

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
  if (!running || unix_seconds() - updated > kSilenceSeconds + beat_seconds) return false;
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

std::vector<JobStatus> read_job_statuses(const fs::path& run_dir) {
  std::vector<JobStatus> statuses;
  for (const fs::path& path : list_folder(run_dir / kJobsFolder)) {
    if (path.extension() != ".json") continue;
    if (std::optional<JobStatus> status = read_status(path)) statuses.push_back(std::move(*status));
  }
  return statuses;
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

void remove_dead_temporaries(const fs::path& run_dir) {
  for (const fs::path& folder : list_folder(run_dir / temporaries_of(""))) {
    const std::optional<JobStatus> status = read_status(status_path(run_dir, folder.filename()));
    std::error_code ignored;
    if (status && !status->alive()) fs::remove_all(folder, ignored);
  }
}

}  // namespace pqrsa
