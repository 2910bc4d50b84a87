// The sums of a run's timings, over all its jobs. docs/reports.md defines each figure.
#pragma once

#include <set>

#include "engine/journal.h"
#include "report/kept_forecast.h"

namespace pqrsa {

// What a level or a stage has taken.
struct Expense {
  double wall_seconds = 0, elapsed_seconds = 0, held_core_seconds = 0;
  double cpu_seconds = 0, io_seconds = 0, network_seconds = 0;
  u64 network_bytes = 0, local_bytes = 0, peak_bytes = 0;
  std::optional<double> speed_up, efficiency;  // Against the first of several runs.

  void add(const Expense& more);
};
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are names.
#define PQRSA_EXPENSE_FIELDS                                                                                 \
  wall_seconds, elapsed_seconds, held_core_seconds, cpu_seconds, io_seconds, network_seconds, network_bytes, \
      local_bytes, peak_bytes, speed_up, efficiency

struct LevelRow : Expense {
  std::string stage;
  u64 level = 0, products = 0, tile_tasks = 0;
  bool fused = false;
  std::set<std::string> hosts;
};
PQRSA_RECORD(LevelRow, stage, level, products, tile_tasks, fused, hosts, PQRSA_EXPENSE_FIELDS)

struct StageRow : Expense {
  std::string stage;
  double core_seconds = 0;
  u64 read_bytes = 0, written_bytes = 0;
};
PQRSA_RECORD(StageRow, stage, core_seconds, read_bytes, written_bytes, PQRSA_EXPENSE_FIELDS)

struct HostRow {
  std::string host, cpu, kernel, node_class;
  u64 primes = 0;
  double search_core_seconds = 0, primes_per_core_hour = 0;
  std::vector<u64> sieve_bounds_log2;
};
PQRSA_RECORD(HostRow, host, cpu, kernel, node_class, primes, search_core_seconds, primes_per_core_hour,
             sieve_bounds_log2)

struct JobRow {
  std::string id, slurm_id, ending;
  double started = 0, seconds = 0;
  u64 ranks = 0, cores = 0;
  std::optional<Provenance> provenance;
};
PQRSA_RECORD(JobRow, id, slurm_id, ending, started, seconds, ranks, cores, provenance)

struct TimeRow {
  double job_seconds = 0, useful_core_seconds = 0, lost_core_seconds = 0, idle_core_seconds = 0;
  double total_core_seconds = 0, elapsed_seconds = 0, mean_cores = 0;
  std::optional<double> speed_up, efficiency;
};
PQRSA_RECORD(TimeRow, job_seconds, useful_core_seconds, lost_core_seconds, idle_core_seconds,
             total_core_seconds, elapsed_seconds, mean_cores, speed_up, efficiency)

// A stage, or the total, beside what was forecast for it.
struct ForecastRow {
  std::string stage;
  double forecast_seconds = 0, elapsed_seconds = 0, forecast_core_seconds = 0, held_core_seconds = 0;
  u64 forecast_written_bytes = 0, written_bytes = 0;
};
PQRSA_RECORD(ForecastRow, stage, forecast_seconds, elapsed_seconds, forecast_core_seconds, held_core_seconds,
             forecast_written_bytes, written_bytes)

// What a stage had done by some Unix time.
struct Moment {
  double time = 0, core_seconds = 0;
  u64 work = 0;
};
PQRSA_RECORD(Moment, time, core_seconds, work)

struct Timings {
  std::string run, job, description;
  Document params;
  std::optional<Document> key;  // The parameters of the key that it makes or uses, if they can be read.
  bool finished = false;
  std::vector<LevelRow> levels;
  std::vector<StageRow> stages;
  std::vector<HostRow> hosts;
  std::vector<JobRow> jobs;
  TimeRow time;
  std::vector<ForecastRow> forecast;
  std::map<std::string, std::vector<Moment>> timeline;  // By stage.
};
PQRSA_RECORD(Timings, run, job, description, params, key, finished, levels, stages, hosts, jobs, time,
             forecast, timeline)

Timings sum_timings(const RunView& run);

// In comparison.cpp. Sets the speed-up and efficiency of each finished run that does the work of the first.
void compare_runs(std::vector<Timings>& runs);
std::vector<ForecastRow> beside_forecast(const Timings& timings, const KeptForecast& forecast);

}  // namespace pqrsa
