// The sums of a run's timings, over all its jobs. docs/reports.md defines each figure.
#pragma once

#include <set>

#include "campaign/report/conditions.h"
#include "engine/scheduling/journal.h"

namespace pqrsa {

// What a level or a stage has taken.
struct ResourceUse {
  double wall_seconds = 0, elapsed_seconds = 0, held_core_seconds = 0;
  double cpu_seconds = 0, io_seconds = 0, network_seconds = 0;
  u64 network_bytes = 0, local_bytes = 0, peak_bytes = 0;
  // Among several runs: over this one and its repeats, and then against the first run and its repeats.
  std::optional<double> median_elapsed_seconds, spread, speed_up, efficiency;

  void add(const ResourceUse& more);
};
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are names.
#define PQRSA_RESOURCE_FIELDS                                                                                \
  wall_seconds, elapsed_seconds, held_core_seconds, cpu_seconds, io_seconds, network_seconds, network_bytes, \
      local_bytes, peak_bytes, median_elapsed_seconds, spread, speed_up, efficiency

struct LevelRow : ResourceUse {
  std::string stage;
  u64 level = 0, products = 0, tile_tasks = 0;
  bool fused = false;
  std::set<std::string> hosts;

  std::vector<std::string> name() const { return {stage, std::to_string(level)}; }
};
PQRSA_DERIVED_RECORD(LevelRow, stage, level, products, tile_tasks, fused, hosts, PQRSA_RESOURCE_FIELDS)

struct StageRow : ResourceUse {
  std::string stage;
  double core_seconds = 0;
  u64 read_bytes = 0, written_bytes = 0;

  std::vector<std::string> name() const { return {stage}; }
};
PQRSA_DERIVED_RECORD(StageRow, stage, core_seconds, read_bytes, written_bytes, PQRSA_RESOURCE_FIELDS)

struct HostRow {
  std::string host, cpu, kernel, node_class;
  u64 primes = 0;
  double search_core_seconds = 0, primes_per_core_hour = 0;
  std::vector<u64> sieve_bounds_log2;
  double other_cores = 0;  // That other processes kept busy meanwhile, on average.

  // These are not written down. The last three are of the search or the roots, whose units are all alike.
  u64 cores = 0, units = 0;
  double unit_core_seconds = 0, unit_cpu_seconds = 0;
};
PQRSA_PARTIAL_RECORD(HostRow, (cores, units, unit_core_seconds, unit_cpu_seconds), host, cpu, kernel,
                     node_class, primes, search_core_seconds, primes_per_core_hour, sieve_bounds_log2,
                     other_cores)

struct JobRow {
  std::string id, slurm_id, ending, cause;
  double started = 0, seconds = 0;
  u64 nodes = 0, ranks = 0, cores = 0, memory_bytes = 0;
  std::string node_class, filesystem;
  StoredSettings settings;
  std::optional<Provenance> provenance;
};
PQRSA_RECORD(JobRow, id, slurm_id, ending, cause, started, seconds, nodes, ranks, cores, memory_bytes,
             node_class, filesystem, settings, provenance)

struct TimeRow {
  double job_seconds = 0, useful_core_seconds = 0, lost_core_seconds = 0, idle_core_seconds = 0;
  double total_core_seconds = 0, elapsed_seconds = 0, mean_cores = 0;
  std::optional<double> median_elapsed_seconds, spread, speed_up, efficiency;
  std::optional<std::string> group;  // The first of the runs that repeat each other,
  std::optional<u64> repeats;        // and how many they are.
};
PQRSA_RECORD(TimeRow, job_seconds, useful_core_seconds, lost_core_seconds, idle_core_seconds,
             total_core_seconds, elapsed_seconds, mean_cores, median_elapsed_seconds, spread, speed_up,
             efficiency, group, repeats)

// A stage, or the total, beside what was forecast for it.
struct ForecastRow {
  std::string stage;
  double forecast_seconds = 0, elapsed_seconds = 0, forecast_core_seconds = 0, held_core_seconds = 0;
  u64 forecast_written_bytes = 0, written_bytes = 0;
};
PQRSA_RECORD(ForecastRow, stage, forecast_seconds, elapsed_seconds, forecast_core_seconds, held_core_seconds,
             forecast_written_bytes, written_bytes)

// What a stage had done by some Unix time.
struct ProgressSample {
  double time = 0, core_seconds = 0;
  u64 work = 0;
};
PQRSA_RECORD(ProgressSample, time, core_seconds, work)

struct Timings {
  std::string run, job, description;
  Document params;
  std::optional<Document> key;  // The parameters of the key that it makes or uses, if they can be read.
  std::optional<u64> key_bytes;
  bool finished = false;
  std::vector<std::string> warnings;
  std::vector<LevelRow> levels;
  std::vector<StageRow> stages;
  std::vector<HostRow> hosts;
  std::vector<JobRow> jobs;
  TimeRow time;
  std::vector<ForecastRow> forecast;
  std::map<std::string, std::vector<ProgressSample>> timeline;  // By stage.
  // As a forecast has them, with all of a leaf's task in `roots`. They are not written down.
  std::vector<StageRow> task_stages;
};
PQRSA_PARTIAL_RECORD(Timings, (task_stages), run, job, description, params, key, key_bytes, finished,
                     warnings, levels, stages, hosts, jobs, time, forecast, timeline)

Timings sum_timings(const RunView& run);

// The rest is in comparison.cpp.

// A sentence for each way in which these nodes were shared or slow.
std::vector<std::string> warnings_about(const std::vector<HostRow>& hosts);

// Sets the medians and spreads of runs that repeat each other, and the speed-up and
// efficiency of each finished run that does the work of the first. Returns one run for each set of repeats,
// whose times are their medians.
std::vector<Timings> compare_runs(std::vector<Timings>& runs);
std::vector<ForecastRow> beside_forecast(const Timings& timings, const KeptForecast& forecast);

// The paper's Table 4.1, from runs with keys of several sizes.

// The elapsed seconds of the jobs with one key, and the mean cores of each.
struct SizeRow {
  u64 key_bytes = 0, prime_bits = 0;
  bool dummy = false;
  std::optional<double> keygen_seconds, encrypt_seconds, decrypt_seconds;
  std::optional<double> remainder_tree_seconds, cube_root_seconds, crt_tree_seconds;  // Parts of decrypting.
  std::optional<double> keygen_cores, encrypt_cores, decrypt_cores;
  std::optional<double> spread;  // The widest of those jobs'.
  Document key;                  // It is not written down.
};
PQRSA_PARTIAL_RECORD(SizeRow, (key), key_bytes, prime_bits, dummy, keygen_seconds, encrypt_seconds,
                     decrypt_seconds, remainder_tree_seconds, cube_root_seconds, crt_tree_seconds,
                     keygen_cores, encrypt_cores, decrypt_cores, spread)

// From the smallest key up. A second run of one job with one key, as on other cores, begins another row.
std::vector<SizeRow> rows_by_size(const std::vector<Timings>& runs);

}  // namespace pqrsa
