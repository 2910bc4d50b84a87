#include "report/timings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/job_status.h"
#include "jobs/kinds/kinds.h"
#include "report/status.h"

namespace pqrsa {
namespace {

// Records are kept in this small form, since a large run has about a million.
struct Piece {
  const WorkerInfo* worker = nullptr;
  std::string stage;
  u64 from = 0, work = 0, read_bytes = 0, written_bytes = 0, peak_bytes = 0, tiles = 0;
  double time = 0, wall = 0, cpu = 0, io = 0;
  std::vector<u64> sieve_bounds;
  std::vector<FusedLevel> levels;  // The last is the one that it stored.

  double core_seconds() const { return wall * real(worker->threads); }
};

// What a task spent outside its fused levels, on checking and writing, belongs to the level it stored.
std::vector<FusedLevel> levels_of(const TaskRecord& record) {
  if (record.stage != "tree" && record.level == 0) return {};
  FusedLevel top{std::max<u64>(1, record.level),
                 record.products.value_or(0),
                 record.wall_seconds,
                 record.cpu_seconds,
                 record.io_seconds,
                 record.peak_bytes};
  std::vector<FusedLevel> levels = record.fused.value_or(std::vector<FusedLevel>());
  for (const FusedLevel& level : levels) {
    top.wall_seconds -= level.wall_seconds;
    top.cpu_seconds -= level.cpu_seconds;
    top.io_seconds -= level.io_seconds;
  }
  levels.push_back(top);
  return levels;
}

struct JobSums {
  std::optional<Provenance> provenance;
  std::map<u64, WorkerInfo> workers;
  JobStatus status;
};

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
  }

  std::vector<LevelRow> levels() const {
    std::map<std::string, std::map<u64, LevelRow>> sums;
    for_each_piece([&](const Piece& piece) {
      for (const FusedLevel& level : piece.levels) {
        LevelRow& sum =
            sums[piece.stage].try_emplace(level.level, LevelRow{piece.stage, level.level}).first->second;
        const bool stored = &level == &piece.levels.back();
        sum.products += level.products;
        sum.tile_tasks += stored ? piece.tiles : 0;
        sum.wall_seconds += level.wall_seconds;
        sum.cpu_seconds += level.cpu_seconds;
        sum.io_seconds += level.io_seconds;
        sum.peak_bytes = std::max(sum.peak_bytes, level.peak_bytes);
        sum.fused = sum.fused || !stored;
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
  std::vector<StageRow> stages() const {
    std::map<std::string, StageRow> sums;
    std::map<std::string, double> starts;
    for_each_piece([&](const Piece& piece) {
      double& start = starts.try_emplace(piece.stage, piece.time).first->second;
      start = std::min(start, piece.time);
      StageRow& sum = sums.try_emplace(piece.stage, StageRow{piece.stage}).first->second;
      sum.wall_seconds += piece.wall;
      sum.core_seconds += piece.core_seconds();
      sum.cpu_seconds += piece.cpu;
      sum.io_seconds += piece.io;
      sum.read_bytes += piece.read_bytes;
      sum.written_bytes += piece.written_bytes;
      sum.peak_bytes = std::max(sum.peak_bytes, piece.peak_bytes);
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
      if (piece.stage != "primes") return;
      sum.primes += piece.work;
      sum.search_core_seconds += piece.core_seconds();
      if (sum.search_core_seconds > 0)
        sum.primes_per_core_hour = 3600 * real(sum.primes) / sum.search_core_seconds;
      std::vector<u64>& most = sum.sieve_bounds_log2;
      if (!piece.sieve_bounds.empty() && (most.empty() || piece.sieve_bounds.back() > most.back()))
        most = piece.sieve_bounds;
    });
    return values_of(sums);
  }

  std::vector<JobRow> jobs() const {
    std::vector<JobRow> rows;
    for (const auto& [id, job] : jobs_) {
      const JobStatus& status = job.status;
      std::string ending =
          status.next == Next::kDone ? "done" : (status.error.empty() ? "stopped" : "failed");
      if (status.running) ending = status.alive() ? "running" : "killed";
      rows.push_back(
          {id, ending, status.started, status.seconds, job.workers.size(), cores_of(job), job.provenance});
    }
    return rows;
  }

  // For each stage, the useful core-seconds and the work so far, at a few hundred moments. Work that was lost
  // and done again counts when it was done again.
  std::map<std::string, std::vector<Moment>> timeline() const {
    constexpr u64 kMostPoints = 200;
    std::map<std::string, std::vector<const Piece*>> by_stage;
    for_each_piece([&](const Piece& piece) { by_stage[piece.stage].push_back(&piece); });
    std::map<std::string, std::vector<Moment>> lines;
    for (auto& [stage, pieces] : by_stage) {
      std::ranges::sort(pieces, {}, &Piece::time);
      Moment sum;
      for (u64 i = 0; i < pieces.size(); ++i) {
        sum = {pieces[i]->time, sum.core_seconds + pieces[i]->core_seconds(), sum.work + pieces[i]->work};
        if ((pieces.size() - 1 - i) % ceil_div(pieces.size(), kMostPoints) == 0) lines[stage].push_back(sum);
      }
    }
    return lines;
  }

  TimeRow time() const {
    double elapsed = 0, held = 0, idle = 0, useful = 0;
    for (const auto& [id, job] : jobs_) {
      elapsed += job.status.seconds;
      held += job.status.seconds * real(cores_of(job));
      idle += job.status.idle_core_seconds;
    }
    for_each_piece([&](const Piece& piece) { useful += piece.core_seconds(); });
    const double lost = std::max(0.0, held - idle - useful);
    return {elapsed, useful, lost, idle, useful + lost + idle};
  }

 private:
  static u64 cores_of(const JobSums& job) {
    u64 cores = 0;
    for (const auto& [rank, worker] : job.workers) cores += worker.threads;
    return cores;
  }

  // A task that was recorded again from the same point, or an earlier one, had been lost.
  static void keep_useful(std::vector<Piece>& pieces) {
    std::ranges::stable_sort(pieces, {}, &Piece::time);
    std::vector<Piece> useful;
    for (Piece& piece : pieces) {
      while (!useful.empty() && useful.back().from >= piece.from) useful.pop_back();
      useful.push_back(std::move(piece));
    }
    pieces = std::move(useful);
  }

  static void add(JobSums& job, const JobRecord& record) { job.provenance = record.provenance; }
  static void add(JobSums& job, const WorkerRecord& record) { job.workers[record.rank] = record.worker; }
  void add(JobSums& job, const TaskRecord& record) {
    const WorkerInfo* worker = &job.workers[record.rank];
    if (record.at > job.status.seconds) {  // The job was killed after its last beat.
      job.status.seconds = record.at;
      job.status.idle_core_seconds = record.idle_core_seconds;
    }
    if (job.status.started > first_done_) return;
    tasks_[record.task].push_back({.worker = worker,
                                   .stage = record.stage,
                                   .from = record.from,
                                   .work = record.work,
                                   .read_bytes = record.read_bytes,
                                   .written_bytes = record.written_bytes,
                                   .peak_bytes = record.peak_bytes,
                                   .tiles = record.tiles.value_or(0),
                                   .time = record.at + job.status.started,
                                   .wall = record.wall_seconds,
                                   .cpu = record.cpu_seconds,
                                   .io = record.io_seconds,
                                   .sieve_bounds = record.sieve_bounds_log2.value_or(std::vector<u64>()),
                                   .levels = levels_of(record)});
  }

  void for_each_piece(const std::function<void(const Piece&)>& visit) const {
    for (const auto& [task, pieces] : tasks_) std::ranges::for_each(pieces, visit);
  }

  // What later jobs do, as after a purge, is lost time, and leaves the run's figures as they were.
  double first_done_ = INFINITY;
  std::map<std::string, JobSums> jobs_;
  std::map<std::string, std::vector<Piece>> tasks_;
};

}  // namespace

Timings sum_timings(const RunView& run) {
  const Sums sums(run.records_dir());
  return {run.dir(),     run.manifest().job, describe_run(run), run.manifest().params, sums.levels(),
          sums.stages(), sums.hosts(),       sums.jobs(),       sums.time(),           sums.timeline()};
}

}  // namespace pqrsa
