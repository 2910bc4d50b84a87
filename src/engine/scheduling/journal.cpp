#include "engine/scheduling/journal.h"

#include <unistd.h>

#include <fstream>
#include <utility>

#include "base/clock.h"
#include "storage/run/manifest.h"

namespace pqrsa {
namespace {

struct Label {
  std::string type;
};
PQRSA_RECORD(Label, type)

std::optional<TimingRecord> record_in(std::string_view line) {
  try {
    const Document document = Document::parse(line).value_or(Document());
    const std::string type = document.as<Label>().type;
    if (type == JobRecord::kType) return document.as<JobRecord>();
    if (type == WorkerRecord::kType) return document.as<WorkerRecord>();
    if (type == TaskRecord::kType) return document.as<TaskRecord>();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {  // It is JSON, but no record.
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

// Stolen time is what a hypervisor gave to other guests.
CpuUse CpuUse::now() {
  std::string label;
  u64 user = 0, nice = 0, kernel = 0, idle = 0, waiting = 0, interrupts = 0, deferred = 0, stolen = 0;
  std::ifstream("/proc/stat") >> label >> user >> nice >> kernel >> idle >> waiting >> interrupts >>
      deferred >> stolen;
  return {steady_seconds(), real(user + nice + kernel + stolen) / real(sysconf(_SC_CLK_TCK)), cpu_seconds()};
}

std::optional<CpuUse> CpuMeter::sample() {
  if (steady_seconds() < sampled_ + 1) return std::nullopt;
  const CpuUse now = CpuUse::now();
  sampled_ = now.seconds;
  return CpuUse{now.seconds - start_.seconds, now.node_cpu_seconds - start_.node_cpu_seconds,
                now.rank_cpu_seconds - start_.rank_cpu_seconds};
}

Journal::Journal(fs::path run_dir, std::string job_id)
    : run_dir_(std::move(run_dir)), job_id_(std::move(job_id)), timings_(open_timings(run_dir_, job_id_)) {}

// A failed write may have left part of a line, which the next must not continue.
void Journal::record(const TimingRecord& record) {
  const auto labelled = []<class T>(const T& fields) { return Document(fields).with(Label{T::kType}); };
  std::string line = std::visit(labelled, record).text() + "\n";
  bool failed = false;
  despite_passing_faults(run_dir_, [&] {
    if (std::exchange(failed, true)) {
      timings_.emplace(open_timings(run_dir_, job_id_));
      line.insert(0, "\n");
    }
    timings_->write(bytes_of(line));
  });
}

void read_timings(const fs::path& run_dir,
                  const std::function<void(const std::string&, const TimingRecord&)>& visit) {
  for (const fs::path& path : list_folder(run_dir / kTimingsFolder)) {
    if (path.extension() != ".jsonl") continue;
    const File file = File::open(path);
    std::string text, piece(kMiB, '\0');
    for (u64 size = 1; size != 0;) {
      size = file.read(writable_bytes_of(piece));
      text += size == 0 ? "\n" : piece.substr(0, size);
      u64 start = 0;
      for (u64 end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
        if (const auto record = record_in({&text[start], end - start})) visit(path.stem(), *record);
      }
      text.erase(0, start);
    }
  }
}

}  // namespace pqrsa
