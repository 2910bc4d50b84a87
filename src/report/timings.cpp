#include "report/timings.h"

#include <cmath>
#include <set>

#include "engine/journal.h"
#include "report/status.h"

namespace pqrsa {
namespace {

// Records are kept in this small form, since a large run has about a million.
struct Record {
  struct Level {
    u64 level = 0, products = 0, peak_bytes = 0;
    double wall = 0, cpu = 0, io = 0;
    bool fused = false;
    u64 tiles = 0;
  };

  const WorkerInfo* worker = nullptr;
  std::string stage;
  u64 from = 0, work = 0, read_bytes = 0, written_bytes = 0, peak_bytes = 0;
  double time = 0, wall = 0, cpu = 0, io = 0;
  std::vector<u64> sieve_bounds;
  std::vector<Level> levels;
};

Record parse_record(const Json& json) {
  Record record{.stage = json.at("stage"),
                .from = json.at("from"),
                .work = json.at("work"),
                .read_bytes = json.at("read_bytes"),
                .written_bytes = json.at("written_bytes"),
                .peak_bytes = json.at("peak_bytes"),
                .time = json.at("at"),
                .wall = json.at("wall_seconds"),
                .cpu = json.at("cpu_seconds"),
                .io = json.at("io_seconds"),
                .sieve_bounds = json.value("sieve_bounds_log2", std::vector<u64>())};
  if (record.stage != "tree" && json.at("level") == 0) return record;
  // What a task spent outside its fused levels, on checking and writing, belongs to the level it stored.
  Record::Level top{std::max<u64>(1, json.at("level")),
                    json.value("products", u64{0}),
                    record.peak_bytes,
                    record.wall,
                    record.cpu,
                    record.io};
  for (const Json& fused : json.value("fused", Json::array())) {
    const Record::Level level{fused.at("level"),
                              fused.at("products"),
                              fused.at("peak_bytes"),
                              fused.at("wall_seconds"),
                              fused.at("cpu_seconds"),
                              fused.value("io_seconds", 0.0),
                              true};
    top.wall -= level.wall;
    top.cpu -= level.cpu;
    top.io -= level.io;
    record.levels.push_back(level);
  }
  top.tiles = json.value("tiles", u64{0});
  record.levels.push_back(top);
  return record;
}

struct JobSums {
  Json provenance;
  std::map<u64, WorkerInfo> workers;
  JobStatus status;
};

class Sums {
 public:
  explicit Sums(const fs::path& run_dir) {
    for (const JobStatus& status : read_job_statuses(run_dir)) jobs_[status.id].status = status;
    for (const auto& [id, job] : jobs_) {
      if (job.status.next == "done")
        first_done_ = std::min(first_done_, job.status.started + job.status.seconds);
    }
    read_timings(run_dir, [&](const std::string& job, const Json& json) { add(jobs_[job], json); });
    for (auto& [task, records] : tasks_) keep_useful(records);
  }

  Json levels() const {
    struct Sum : Record::Level {
      std::set<std::string> hosts;
    };
    std::map<std::string, std::map<u64, Sum>> sums;
    for_each_record([&](const Record& record) {
      for (const Record::Level& level : record.levels) {
        Sum& sum = sums[record.stage][level.level];
        sum.products += level.products;
        sum.tiles += level.tiles;
        sum.wall += level.wall;
        sum.cpu += level.cpu;
        sum.io += level.io;
        sum.peak_bytes = std::max(sum.peak_bytes, level.peak_bytes);
        sum.fused = sum.fused || level.fused;
        sum.hosts.insert(record.worker->host);
      }
    });
    Json rows = Json::array();
    for (const Json& stage : stages()) {
      for (const auto& [level, sum] : sums[stage.at("stage")]) {
        rows.push_back({{"stage", stage.at("stage")},
                        {"level", level},
                        {"products", sum.products},
                        {"wall_seconds", sum.wall},
                        {"cpu_seconds", sum.cpu},
                        {"io_seconds", sum.io},
                        {"peak_bytes", sum.peak_bytes},
                        {"hosts", sum.hosts},
                        {"fused", sum.fused},
                        {"tile_tasks", sum.tiles}});
      }
    }
    return rows;
  }

  Json stages() const {
    struct Sum : Record {
      double core_seconds = 0;
    };
    std::map<std::string, Sum> sums;
    for_each_record([&](const Record& record) {
      Sum& sum = sums.try_emplace(record.stage, Sum{{.time = record.time}}).first->second;
      sum.time = std::min(sum.time, record.time);
      sum.wall += record.wall;
      sum.core_seconds += record.wall * real(record.worker->threads);
      sum.cpu += record.cpu;
      sum.io += record.io;
      sum.read_bytes += record.read_bytes;
      sum.written_bytes += record.written_bytes;
      sum.peak_bytes = std::max(sum.peak_bytes, record.peak_bytes);
    });
    std::multimap<double, Json> by_start;
    for (const auto& [stage, sum] : sums) {
      by_start.emplace(sum.time, Json{{"stage", stage},
                                      {"wall_seconds", sum.wall},
                                      {"core_seconds", sum.core_seconds},
                                      {"cpu_seconds", sum.cpu},
                                      {"io_seconds", sum.io},
                                      {"read_bytes", sum.read_bytes},
                                      {"written_bytes", sum.written_bytes},
                                      {"peak_bytes", sum.peak_bytes}});
    }
    Json rows = Json::array();
    for (const auto& [start, row] : by_start) rows.push_back(row);
    return rows;
  }

  Json hosts() const {
    struct Sum {
      u64 primes = 0;
      double core_seconds = 0;
      std::vector<u64> bounds;
    };
    std::map<std::tuple<std::string, std::string, std::string, std::string>, Sum> sums;
    for_each_record([&](const Record& record) {
      Sum& sum =
          sums[{record.worker->host, record.worker->cpu, record.worker->kernel, record.worker->node_class}];
      if (record.stage != "primes") return;
      sum.primes += record.work;
      sum.core_seconds += record.wall * real(record.worker->threads);
      const std::vector<u64>& bounds = record.sieve_bounds;
      if (!bounds.empty() && (sum.bounds.empty() || bounds.back() > sum.bounds.back())) sum.bounds = bounds;
    });
    Json rows = Json::array();
    for (const auto& [key, sum] : sums) {
      rows.push_back(
          {{"host", std::get<0>(key)},
           {"cpu", std::get<1>(key)},
           {"kernel", std::get<2>(key)},
           {"node_class", std::get<3>(key)},
           {"primes", sum.primes},
           {"search_core_seconds", sum.core_seconds},
           {"primes_per_core_hour", sum.core_seconds > 0 ? 3600 * real(sum.primes) / sum.core_seconds : 0},
           {"sieve_bounds_log2", sum.bounds}});
    }
    return rows;
  }

  Json jobs() const {
    Json rows = Json::array();
    for (const auto& [id, job] : jobs_) {
      const JobStatus& status = job.status;
      std::string ending = status.next == "done" ? "done" : (status.error.empty() ? "stopped" : "failed");
      if (status.running) ending = status.alive() ? "running" : "killed";
      rows.push_back({{"id", id},
                      {"started", status.started},
                      {"seconds", status.seconds},
                      {"ranks", job.workers.size()},
                      {"cores", cores_of(job)},
                      {"ending", ending},
                      {"provenance", job.provenance}});
    }
    return rows;
  }

  // For each stage, the useful core-seconds and the work so far, at a few hundred moments. Work that was lost
  // and done again counts when it was done again.
  Json timeline() const {
    constexpr u64 kMostPoints = 200;
    std::map<std::string, std::vector<const Record*>> by_stage;
    for_each_record([&](const Record& record) { by_stage[record.stage].push_back(&record); });
    Json lines = Json::object();
    for (auto& [stage, records] : by_stage) {
      std::ranges::sort(records, {}, &Record::time);
      double core_seconds = 0;
      u64 work = 0;
      for (u64 i = 0; i < records.size(); ++i) {
        core_seconds += records[i]->wall * real(records[i]->worker->threads);
        work += records[i]->work;
        if ((records.size() - 1 - i) % ceil_div(records.size(), kMostPoints) == 0)
          lines[stage].push_back(
              {{"time", records[i]->time}, {"work", work}, {"core_seconds", core_seconds}});
      }
    }
    return lines;
  }

  Json time() const {
    double elapsed = 0, held = 0, idle = 0, useful = 0;
    for (const auto& [id, job] : jobs_) {
      elapsed += job.status.seconds;
      held += job.status.seconds * real(cores_of(job));
      idle += job.status.idle_core_seconds;
    }
    for_each_record([&](const Record& record) { useful += record.wall * real(record.worker->threads); });
    const double lost = std::max(0.0, held - idle - useful);
    return {{"job_seconds", elapsed},
            {"useful_core_seconds", useful},
            {"lost_core_seconds", lost},
            {"idle_core_seconds", idle},
            {"total_core_seconds", useful + lost + idle}};
  }

 private:
  static u64 cores_of(const JobSums& job) {
    u64 cores = 0;
    for (const auto& [rank, worker] : job.workers) cores += worker.threads;
    return cores;
  }

  // A task that was recorded again from the same point, or an earlier one, had been lost.
  static void keep_useful(std::vector<Record>& records) {
    std::ranges::stable_sort(records, {}, &Record::time);
    std::vector<Record> useful;
    for (Record& record : records) {
      while (!useful.empty() && useful.back().from >= record.from) useful.pop_back();
      useful.push_back(std::move(record));
    }
    records = std::move(useful);
  }

  void add(JobSums& job, const Json& json) {
    if (json.at("type") == "job") job.provenance = json.at("provenance");
    if (json.at("type") == "worker") job.workers[json.at("rank")] = json.at("worker");
    if (json.at("type") != "task") return;
    Record record = parse_record(json);
    record.worker = &job.workers[json.at("rank")];
    if (record.time > job.status.seconds) {  // The job was killed after its last beat.
      job.status.seconds = record.time;
      job.status.idle_core_seconds = json.at("idle_core_seconds");
    }
    if (job.status.started > first_done_) return;
    record.time += job.status.started;
    tasks_[json.at("task")].push_back(std::move(record));
  }

  void for_each_record(const std::function<void(const Record&)>& visit) const {
    for (const auto& [task, records] : tasks_) std::ranges::for_each(records, visit);
  }

  // What later jobs do, as after a purge, is lost time, and leaves the run's figures as they were.
  double first_done_ = INFINITY;
  std::map<std::string, JobSums> jobs_;
  std::map<std::string, std::vector<Record>> tasks_;
};

}  // namespace

Json sum_timings(const RunView& run) {
  const Sums sums(run.records_dir());
  return {{"run", run.dir().string()},       {"job", run.manifest().job}, {"description", describe_run(run)},
          {"params", run.manifest().params}, {"levels", sums.levels()},   {"stages", sums.stages()},
          {"hosts", sums.hosts()},           {"jobs", sums.jobs()},       {"time", sums.time()},
          {"timeline", sums.timeline()}};
}

}  // namespace pqrsa
