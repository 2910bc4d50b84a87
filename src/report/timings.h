// The sums of a run's timings, over all its jobs. docs/reports.md defines each figure.
#pragma once

#include <set>

#include "engine/journal.h"
#include "run/view.h"

namespace pqrsa {

struct LevelRow {
  std::string stage;
  u64 level = 0, products = 0, peak_bytes = 0, tile_tasks = 0;
  double wall_seconds = 0, cpu_seconds = 0, io_seconds = 0;
  bool fused = false;
  std::set<std::string> hosts;
};
PQRSA_RECORD(LevelRow, stage, level, products, peak_bytes, tile_tasks, wall_seconds, cpu_seconds, io_seconds,
             fused, hosts)

struct StageRow {
  std::string stage;
  double wall_seconds = 0, core_seconds = 0, cpu_seconds = 0, io_seconds = 0;
  u64 read_bytes = 0, written_bytes = 0, peak_bytes = 0;
};
PQRSA_RECORD(StageRow, stage, wall_seconds, core_seconds, cpu_seconds, io_seconds, read_bytes, written_bytes,
             peak_bytes)

struct HostRow {
  std::string host, cpu, kernel, node_class;
  u64 primes = 0;
  double search_core_seconds = 0, primes_per_core_hour = 0;
  std::vector<u64> sieve_bounds_log2;
};
PQRSA_RECORD(HostRow, host, cpu, kernel, node_class, primes, search_core_seconds, primes_per_core_hour,
             sieve_bounds_log2)

struct JobRow {
  std::string id, ending;
  double started = 0, seconds = 0;
  u64 ranks = 0, cores = 0;
  std::optional<Provenance> provenance;
};
PQRSA_RECORD(JobRow, id, ending, started, seconds, ranks, cores, provenance)

struct TimeRow {
  double job_seconds = 0, useful_core_seconds = 0, lost_core_seconds = 0, idle_core_seconds = 0;
  double total_core_seconds = 0;
};
PQRSA_RECORD(TimeRow, job_seconds, useful_core_seconds, lost_core_seconds, idle_core_seconds,
             total_core_seconds)

// What a stage had done by some Unix time.
struct Moment {
  double time = 0, core_seconds = 0;
  u64 work = 0;
};
PQRSA_RECORD(Moment, time, core_seconds, work)

struct Timings {
  std::string run, job, description;
  Document params;
  std::vector<LevelRow> levels;
  std::vector<StageRow> stages;
  std::vector<HostRow> hosts;
  std::vector<JobRow> jobs;
  TimeRow time;
  std::map<std::string, std::vector<Moment>> timeline;  // By stage.
};
PQRSA_RECORD(Timings, run, job, description, params, levels, stages, hosts, jobs, time, timeline)

Timings sum_timings(const RunView& run);

}  // namespace pqrsa
