// The log of timings that each job leaves in its run, with one record to a line.
#pragma once

#include <variant>

#include "base/record.h"
#include "engine/scheduling/job.h"
#include "storage/files/files.h"

namespace pqrsa {

// How much CPU time a rank's whole node uses beside the rank itself, which shows whether others share it.
struct CpuUse {
  double seconds = 0;  // On the clock.
  double node_cpu_seconds = 0, rank_cpu_seconds = 0;

  static CpuUse now();
};
PQRSA_RECORD(CpuUse, seconds, node_cpu_seconds, rank_cpu_seconds)

class CpuMeter {
 public:
  // Since the meter was made. Nothing within a second of the last, since a large node is slow to answer.
  std::optional<CpuUse> sample();

 private:
  CpuUse start_ = CpuUse::now();
  double sampled_ = start_.seconds;
};

constexpr u64 kJournalFormat = 1;

// The version of each part of the program, by name.
using Provenance = std::map<std::string, std::string>;

struct JobRecord {
  static constexpr const char* kType = "job";
  u64 format = kJournalFormat;
  Provenance provenance;
  Document conditions;  // What it ran under, for reports.
};
PQRSA_RECORD(JobRecord, format, provenance, conditions)

struct WorkerRecord {
  static constexpr const char* kType = "worker";
  u64 rank = 0;
  WorkerInfo worker;
};
PQRSA_RECORD(WorkerRecord, rank, worker)

// A useful piece of work, as TaskContext::account describes it.
struct TaskRecord {
  static constexpr const char* kType = "task";
  std::string task, stage;
  u64 level = 0, from = 0, work = 0;
  double wall_seconds = 0, cpu_seconds = 0, io_seconds = 0;
  u64 read_bytes = 0, written_bytes = 0, peak_bytes = 0;
  // Of what ranks hold: the wait for them, what came from other ranks, and what went to the local disk.
  double network_seconds = 0;
  u64 network_bytes = 0, local_bytes = 0;
  std::optional<u64> products, tiles;
  std::optional<std::vector<FusedLevel>> fused;
  std::optional<std::vector<u64>> sieve_bounds_log2;
  std::optional<std::string> exchange;

  std::optional<bool> held;  // Its result was not yet on the shared filesystem.
  std::optional<CpuUse> cpu_use;

  // The master sets these. The last two count from the job's start.
  u64 rank = 0;
  double at = 0, idle_core_seconds = 0;
};
PQRSA_RECORD(TaskRecord, task, stage, level, from, work, wall_seconds, cpu_seconds, io_seconds, read_bytes,
             written_bytes, peak_bytes, network_seconds, network_bytes, local_bytes, products, tiles, fused,
             sieve_bounds_log2, exchange, held, cpu_use, rank, at, idle_core_seconds)

using TimingRecord = std::variant<JobRecord, WorkerRecord, TaskRecord>;

class Journal {
 public:
  // Also makes the folder of the job's status file.
  Journal(fs::path run_dir, std::string job_id);

  void record(const TimingRecord& record);

 private:
  fs::path run_dir_;
  std::string job_id_;
  std::optional<File> timings_;
};

// Lines that a crash has torn are passed over.
void read_timings(const fs::path& run_dir,
                  const std::function<void(const std::string& job, const TimingRecord&)>& visit);

}  // namespace pqrsa
