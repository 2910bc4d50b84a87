#include "campaign/report/timings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.h"
#include "campaign/report/conditions.h"
#include "campaign/report/elapsed.h"
#include "engine/scheduling/job_status.h"
#include "jobs/kinds/kinds.h"
#include "math/primes/key_params.h"

namespace pqrsa {
namespace {

// Records are kept in this small form, since a large run has about a million.
struct Piece {
  const WorkerInfo* worker = nullptr;
  std::string stage;
  bool in_root_task = false;
  u64 level = 0;  // The one that it stored, or zero if it is part of no tree.
  u64 from = 0, work = 0, read_bytes = 0, written_bytes = 0, products = 0, tiles = 0;
  double time = 0;  // Of its end.
  ResourceUse use;
  std::vector<u64> sieve_bounds;
  std::vector<FusedLevel> fused;

  double core_seconds() const { return use.wall_seconds * real(worker->threads); }
  CoreSpan span() const { return {time - use.wall_seconds, time, real(worker->threads)}; }
};

// What a task spent outside its fused levels, on checking and writing, belongs to the level it stored.
std::vector<LevelRow> levels_of(const Piece& piece) {
  if (piece.level == 0) return {};
  const ResourceUse& whole = piece.use;
  LevelRow top{whole, piece.stage, piece.level, piece.products, piece.tiles};
  std::vector<LevelRow> levels;
  for (const FusedLevel& level : piece.fused) {
    const double share = whole.wall_seconds > 0 ? level.wall_seconds / whole.wall_seconds : 0;
    const ResourceUse part{.wall_seconds = level.wall_seconds,
                           .elapsed_seconds = share * whole.elapsed_seconds,
                           .held_core_seconds = share * whole.held_core_seconds,
                           .cpu_seconds = level.cpu_seconds,
                           .io_seconds = level.io_seconds,
                           .peak_bytes = level.peak_bytes};
    top.add({-part.wall_seconds, -part.elapsed_seconds, -part.held_core_seconds, -part.cpu_seconds,
             -part.io_seconds});
    levels.push_back({part, piece.stage, level.level, level.products, 0, true});
  }
  levels.push_back(top);
  return levels;
}

struct JobSums {
  std::optional<Provenance> provenance;
  std::map<u64, WorkerInfo> workers;
  std::map<u64, CpuUse> cpu_uses;  // Each rank's latest.
  JobStatus status;
  JobConditions conditions;
};

// Why a job stopped with work left. A job that ends before its time limit, or leaves the rest to other nodes,
// hands over.
std::string cause_of(const JobStatus& job) {
  if (job.next == Next::kStopped) return "request";
  if (!job.signal) return "";
  if (job.signal == "SIGTERM" && !job.slurm_attempt.empty()) return "preemption";
  return job.signal == "" || job.signal == "SIGUSR1" ? "handover" : "request";
}

// The most cores of a host that a job held, and the CPU time that other processes took there over some
// seconds.
struct HostShare {
  u64 cores = 0;
  double other_cpu_seconds = 0, seconds = 0;
};

void add_shares(std::map<std::string, HostShare>& shares, const JobSums& job) {
  struct OnHost {
    u64 cores = 0;
    double own_cores = 0;  // Kept busy.
    CpuUse latest;
  };
  std::map<std::string, OnHost> hosts;
  for (const auto& [rank, worker] : job.workers) {
    OnHost& host = hosts[worker.host];
    const CpuUse use = job.cpu_uses.contains(rank) ? job.cpu_uses.at(rank) : CpuUse();
    host.cores += worker.threads;
    // A rank that has not said may have used all its threads.
    host.own_cores += use.seconds > 0 ? use.rank_cpu_seconds / use.seconds : real(worker.threads);
    if (use.seconds > host.latest.seconds) host.latest = use;
  }
  for (const auto& [name, host] : hosts) {
    HostShare& share = shares[name];
    share.cores = std::max(share.cores, host.cores);
    share.other_cpu_seconds +=
        std::max(0.0, host.latest.node_cpu_seconds - host.own_cores * host.latest.seconds);
    share.seconds += host.latest.seconds;
  }
}

template <class Key, class Row>
std::vector<Row> values_of(const std::map<Key, Row>& sums) {
  std::vector<Row> rows;
  rows.reserve(sums.size());
  for (const auto& entry : sums) rows.push_back(entry.second);
  return rows;
}

class Sums {
 public:
  explicit Sums(const fs::path& run_dir) {
    for (const JobStatus& status : read_job_statuses(run_dir)) jobs_[status.id].status = status;
    for (const auto& [id, job] : jobs_) {
      if (job.status.next == Next::kDone)
        first_done_ = std::min(first_done_, job.status.started + job.status.seconds);
    }
    read_timings(run_dir, [&](const std::string& job, const TimingRecord& record) {
      std::visit([&](const auto& fields) { add(jobs_[job], fields); }, record);
    });
    for (auto& [task, pieces] : tasks_) keep_useful(pieces);
    share_out_the_clock();
  }

  bool finished() const { return std::isfinite(first_done_); }

  std::vector<LevelRow> levels() const {
    std::map<std::string, std::map<u64, LevelRow>> sums;
    for_each_piece([&](const Piece& piece) {
      for (const LevelRow& level : levels_of(piece)) {
        LevelRow& sum =
            sums[piece.stage].try_emplace(level.level, LevelRow{{}, piece.stage, level.level}).first->second;
        sum.add(level);
        sum.products += level.products;
        sum.tile_tasks += level.tile_tasks;
        sum.fused = sum.fused || level.fused;
        sum.hosts.insert(piece.worker->host);
      }
    });
    std::vector<LevelRow> rows;
    for (const StageRow& stage : stages()) {
      for (const auto& [level, sum] : sums[stage.stage]) rows.push_back(sum);
    }
    return rows;
  }

  // In the order in which they began.
  std::vector<StageRow> stages(bool by_task = false) const {
    std::map<std::string, StageRow> sums;
    std::map<std::string, double> starts;
    for_each_piece([&](const Piece& piece) {
      const std::string stage = by_task && piece.in_root_task ? "roots" : piece.stage;
      double& start = starts.try_emplace(stage, piece.time).first->second;
      start = std::min(start, piece.time);
      StageRow& sum = sums.try_emplace(stage, StageRow{{}, stage}).first->second;
      sum.add(piece.use);
      sum.core_seconds += piece.core_seconds();
      sum.read_bytes += piece.read_bytes;
      sum.written_bytes += piece.written_bytes;
    });
    std::vector<StageRow> rows = values_of(sums);
    std::ranges::stable_sort(rows, {}, [&](const StageRow& row) { return starts.at(row.stage); });
    return rows;
  }

  std::vector<HostRow> hosts() const {
    std::map<std::array<std::string, 4>, HostRow> sums;
    for_each_piece([&](const Piece& piece) {
      const WorkerInfo& worker = *piece.worker;
      const HostRow first{worker.host, worker.cpu, worker.kernel, worker.node_class};
      HostRow& sum =
          sums.try_emplace({first.host, first.cpu, first.kernel, first.node_class}, first).first->second;
      if (piece.stage != "primes" && piece.stage != "roots") return;
      sum.units += piece.work;
      sum.unit_core_seconds += piece.core_seconds();
      sum.unit_cpu_seconds += piece.use.cpu_seconds;
      if (piece.stage != "primes") return;
      sum.primes += piece.work;
      sum.search_core_seconds += piece.core_seconds();
      if (sum.search_core_seconds > 0)
        sum.primes_per_core_hour = 3600 * real(sum.primes) / sum.search_core_seconds;
      std::vector<u64>& most = sum.sieve_bounds_log2;
      if (!piece.sieve_bounds.empty() && (most.empty() || piece.sieve_bounds.back() > most.back()))
        most = piece.sieve_bounds;
    });
    std::map<std::string, HostShare> shares;
    for (const auto& [id, job] : jobs_) add_shares(shares, job);
    for (auto& [name, row] : sums) {
      const HostShare& share = shares[row.host];
      row.cores = share.cores;
      row.other_cores = share.seconds > 0 ? share.other_cpu_seconds / share.seconds : 0;
    }
    return values_of(sums);
  }

  std::optional<Document> key() const {
    const auto found =
        std::ranges::find_if(jobs_, [](const auto& job) { return job.second.conditions.key.has_value(); });
    return found == jobs_.end() ? std::nullopt : found->second.conditions.key;
  }

  // A job has the run's settings, unless it was given its own.
  std::vector<JobRow> jobs(const StoredSettings& of_run) const {
    std::vector<JobRow> rows;
    for (const auto& [id, job] : jobs_) {
      const JobStatus& status = job.status;
      std::string ending =
          status.next == Next::kDone ? "done" : (status.error.empty() ? "stopped" : "failed");
      if (status.running) ending = status.seems_alive() ? "running" : "killed";
      std::set<std::string> hosts;
      for (const auto& [rank, worker] : job.workers) hosts.insert(worker.host);
      rows.push_back({id, status.slurm_id(), ending, ending == "stopped" ? cause_of(status) : "",
                      status.started, status.seconds, hosts.size(), job.workers.size(), cores_of(job),
                      job.conditions.memory_bytes,
                      job.workers.empty() ? "" : job.workers.begin()->second.node_class,
                      job.conditions.filesystem, job.conditions.settings, job.provenance});
      rows.back().settings.insert(of_run.begin(), of_run.end());
    }
    return rows;
  }

  // For each stage, the useful core-seconds and the work so far, at a few hundred moments. Work that was lost
  // and done again counts when it was done again.
  std::map<std::string, std::vector<ProgressSample>> timeline() const {
    constexpr u64 kMostPoints = 200;
    std::map<std::string, std::vector<const Piece*>> by_stage;
    for_each_piece([&](const Piece& piece) { by_stage[piece.stage].push_back(&piece); });
    std::map<std::string, std::vector<ProgressSample>> lines;
    for (auto& [stage, pieces] : by_stage) {
      std::ranges::sort(pieces, {}, &Piece::time);
      ProgressSample sum{INFINITY};
      for (const Piece* piece : pieces) sum.time = std::min(sum.time, piece->span().start);
      lines[stage].push_back(sum);
      for (u64 i = 0; i < pieces.size(); ++i) {
        sum = {pieces[i]->time, sum.core_seconds + pieces[i]->core_seconds(), sum.work + pieces[i]->work};
        if ((pieces.size() - 1 - i) % ceil_div(pieces.size(), kMostPoints - 1) == 0)
          lines[stage].push_back(sum);
      }
    }
    return lines;
  }

  TimeRow time() const {
    double seconds = 0, held = 0, idle = 0, useful = 0;
    for (const auto& [id, job] : jobs_) {
      seconds += job.status.seconds;
      held += job.status.seconds * real(cores_of(job));
      idle += job.status.idle_core_seconds;
    }
    for_each_piece([&](const Piece& piece) { useful += piece.core_seconds(); });
    const double lost = std::max(0.0, held - idle - useful);
    return {seconds, useful, lost, idle, useful + lost + idle, elapsed_seconds_, mean_cores_};
  }

 private:
  static u64 cores_of(const JobSums& job) {
    u64 cores = 0;
    for (const auto& [rank, worker] : job.workers) cores += worker.threads;
    return cores;
  }

  void share_out_the_clock() {
    std::vector<CoreSpan> pieces, jobs;
    for_each_piece([&](const Piece& piece) { pieces.push_back(piece.span()); });
    double held = 0;
    for (const auto& [id, job] : jobs_) {
      if (job.status.started > first_done_) continue;
      jobs.push_back({job.status.started, job.status.started + job.status.seconds, real(cores_of(job))});
      held += job.status.seconds * real(cores_of(job));
    }
    const Elapsed elapsed(pieces, jobs);
    elapsed_seconds_ = elapsed.job_seconds();
    mean_cores_ = elapsed_seconds_ > 0 ? held / elapsed_seconds_ : 0;
    for (auto& [task, of_task] : tasks_) {
      for (Piece& piece : of_task) {
        const Elapsed::Share share = elapsed.share_of(piece.span());
        piece.use.elapsed_seconds = share.seconds;
        piece.use.held_core_seconds = share.held_core_seconds;
      }
    }
  }

  // A task that was recorded again from the same point, or an earlier one, had been lost.
  static void keep_useful(std::vector<Piece>& pieces) {
    std::ranges::stable_sort(pieces, {}, &Piece::time);
    const bool takes_roots = std::ranges::count(pieces, "roots", &Piece::stage) != 0;
    std::vector<Piece> useful;
    for (Piece& piece : pieces) {
      piece.in_root_task = takes_roots;
      while (!useful.empty() && useful.back().from >= piece.from) useful.pop_back();
      useful.push_back(std::move(piece));
    }
    pieces = std::move(useful);
  }

  static void add(JobSums& job, const JobRecord& record) {
    job.provenance = record.provenance;
    job.conditions = Document::read<JobConditions>(record.conditions.text()).value_or(JobConditions());
  }
  static void add(JobSums& job, const WorkerRecord& record) { job.workers[record.rank] = record.worker; }
  void add(JobSums& job, const TaskRecord& record) {
    const WorkerInfo* worker = &job.workers[record.rank];
    if (record.cpu_use) job.cpu_uses[record.rank] = *record.cpu_use;
    if (record.at > job.status.seconds) {  // The job was killed after its last beat.
      job.status.seconds = record.at;
      job.status.idle_core_seconds = record.idle_core_seconds;
    }
    const JobStatus& status = job.status;
    const bool lost = record.held && record.at > status.saved_seconds.value_or(0) &&
                      status.next != Next::kDone && !status.seems_alive();
    if (status.started > first_done_ || lost) return;
    tasks_[record.task].push_back({.worker = worker,
                                   .stage = record.stage,
                                   .level = std::max<u64>(record.level, record.stage == "tree" ? 1 : 0),
                                   .from = record.from,
                                   .work = record.work,
                                   .read_bytes = record.read_bytes,
                                   .written_bytes = record.written_bytes,
                                   .products = record.products.value_or(0),
                                   .tiles = record.tiles.value_or(0),
                                   .time = record.at + job.status.started,
                                   .use = {.wall_seconds = record.wall_seconds,
                                           .cpu_seconds = record.cpu_seconds,
                                           .io_seconds = record.io_seconds,
                                           .network_seconds = record.network_seconds,
                                           .network_bytes = record.network_bytes,
                                           .local_bytes = record.local_bytes,
                                           .peak_bytes = record.peak_bytes},
                                   .sieve_bounds = record.sieve_bounds_log2.value_or(std::vector<u64>()),
                                   .fused = record.fused.value_or(std::vector<FusedLevel>())});
  }

  void for_each_piece(const std::function<void(const Piece&)>& visit) const {
    for (const auto& [task, pieces] : tasks_) std::ranges::for_each(pieces, visit);
  }

  // What later jobs do, as after a purge, is lost time, and leaves the run's figures as they were.
  double first_done_ = INFINITY;
  double elapsed_seconds_ = 0, mean_cores_ = 0;
  std::map<std::string, JobSums> jobs_;
  std::map<std::string, std::vector<Piece>> tasks_;
};

StoredSettings settings_of(const Manifest& manifest) {
  StoredSettings settings = manifest.settings;
  for (const auto& [name, value] : manifest.layout.as<std::map<std::string, Document>>())
    settings[name] = name == "segment_size" ? format_size(value.as<u64>()) : value.text();
  for (const char* name : {"work_seed", "force"}) settings.erase(name);
  return settings;
}

}  // namespace

void ResourceUse::add(const ResourceUse& more) {
  wall_seconds += more.wall_seconds;
  elapsed_seconds += more.elapsed_seconds;
  held_core_seconds += more.held_core_seconds;
  cpu_seconds += more.cpu_seconds;
  io_seconds += more.io_seconds;
  network_seconds += more.network_seconds;
  network_bytes += more.network_bytes;
  local_bytes += more.local_bytes;
  peak_bytes = std::max(peak_bytes, more.peak_bytes);
}

Timings sum_timings(const RunView& run) {
  const Sums sums(run.records_dir());
  Timings timings{.run = run.dir(),
                  .job = run.manifest().job,
                  .description = describe_run(run),
                  .params = run.manifest().params,
                  .key = sums.key() ? sums.key() : key_params_of(run),
                  .finished = sums.finished(),
                  .levels = sums.levels(),
                  .stages = sums.stages(),
                  .hosts = sums.hosts(),
                  .jobs = sums.jobs(settings_of(run.manifest())),
                  .time = sums.time(),
                  .timeline = sums.timeline(),
                  .task_stages = sums.stages(true)};
  timings.warnings = warnings_about(timings.hosts);
  if (timings.key) {
    const KeyParams key = KeyParams::from_json(timings.key->json());
    timings.key_bytes = key.key_bytes();
    if (kind_of(run).key) timings.description += " with a " + key.describe();
  }
  if (const std::optional<KeptForecast> forecast = KeptForecast::of(run))
    timings.forecast = beside_forecast(timings, *forecast);
  return timings;
}

}  // namespace pqrsa
