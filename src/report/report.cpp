#include "report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/json.h"
#include "base/units.h"
#include "formats/table.h"
#include "report/timings.h"

namespace pqrsa {
namespace {

constexpr u64 kMostHostsShown = 4;

// A figure as programs get it, with no units, separators or abridging, and as people do.
struct Figure {
  std::string exact, shown;
  bool numeric = false;
};

Figure text(const std::string& value) { return {value, value}; }
Figure count(u64 value) { return {std::to_string(value), format_count(value), true}; }
Figure seconds(double value) { return {fmt::format("{:.6f}", value), fmt::format("{:.3f}", value), true}; }
Figure bytes(u64 value) { return {std::to_string(value), format_size(value), true}; }

struct Cell {
  const char* key;  // The heading in CSV.
  const char* heading;
  Figure figure;
};

std::vector<Cell> cells_of(const LevelRow& row) {
  Figure hosts = text(fmt::format("{}", fmt::join(row.hosts, " ")));
  if (row.hosts.size() > kMostHostsShown) hosts.shown = fmt::format("{} hosts", row.hosts.size());
  return {{"level", "Level", count(row.level)},
          {"products", "Products", count(row.products)},
          {"wall_seconds", "Wall (s)", seconds(row.wall_seconds)},
          {"cpu_seconds", "CPU (s)", seconds(row.cpu_seconds)},
          {"io_seconds", "I/O (s)", seconds(row.io_seconds)},
          {"peak_bytes", "Peak memory", bytes(row.peak_bytes)},
          {"fused", "Fused", row.fused ? Figure{"true", "yes"} : Figure{"false", ""}},
          {"tile_tasks", "Tile tasks", count(row.tile_tasks)},
          {"stage", "Stage", text(row.stage)},
          {"hosts", "Hosts", hosts}};
}

std::vector<Cell> cells_of(const HostRow& row) {
  const std::vector<u64>& bounds = row.sieve_bounds_log2;
  return {{"host", "Host", text(row.host)},
          {"primes", "Primes", count(row.primes)},
          {"search_core_seconds", "Core-seconds", seconds(row.search_core_seconds)},
          {"primes_per_core_hour", "Primes per core-hour", count(static_cast<u64>(row.primes_per_core_hour))},
          {"kernel", "Kernel", text(row.kernel)},
          {"sieve_bounds_log2", "Sieve bounds",
           text(bounds.empty() ? "" : fmt::format("2^{}", fmt::join(bounds, " 2^")))},
          {"node_class", "Class", text(row.node_class)},
          {"cpu", "CPU", text(row.cpu)}};
}

std::vector<Cell> cells_of(const StageRow& row) {
  return {{"stage", "Stage", text(row.stage)},
          {"wall_seconds", "Wall (s)", seconds(row.wall_seconds)},
          {"core_seconds", "Core-seconds", seconds(row.core_seconds)},
          {"cpu_seconds", "CPU (s)", seconds(row.cpu_seconds)},
          {"io_seconds", "I/O (s)", seconds(row.io_seconds)},
          {"read_bytes", "Read", bytes(row.read_bytes)},
          {"written_bytes", "Written", bytes(row.written_bytes)},
          {"peak_bytes", "Peak memory", bytes(row.peak_bytes)}};
}

std::vector<Cell> cells_of(const TimeRow& row) {
  return {{"useful_core_seconds", "Useful", seconds(row.useful_core_seconds)},
          {"lost_core_seconds", "Lost", seconds(row.lost_core_seconds)},
          {"idle_core_seconds", "Idle", seconds(row.idle_core_seconds)},
          {"total_core_seconds", "Total", seconds(row.total_core_seconds)}};
}

std::vector<Cell> cells_of(const JobRow& row) {
  return {{"id", "Job", text(row.id)},
          {"seconds", "Seconds", seconds(row.seconds)},
          {"ranks", "Ranks", count(row.ranks)},
          {"cores", "Cores", count(row.cores)},
          {"ending", "Ending", text(row.ending)}};
}

template <class Row>
Table make_table(const char* title, const std::vector<Row>& rows, bool exact) {
  Table table{.title = title};
  for (const Cell& cell : cells_of(Row()))
    table.columns.push_back({exact ? cell.key : cell.heading, cell.figure.numeric});
  for (const Row& row : rows) {
    std::vector<std::string>& cells = table.rows.emplace_back();
    for (const Cell& cell : cells_of(row)) cells.push_back(exact ? cell.figure.exact : cell.figure.shown);
  }
  return table;
}

// Each has the name of its field in Timings.
std::vector<std::pair<std::string, Table>> named_tables(const Timings& timings, bool exact) {
  return {{"levels", make_table("Time per tree level, summed over its products (fused: multiplied in memory, "
                                "many levels to a task)",
                                timings.levels, exact)},
          {"hosts", make_table("Prime search by host", timings.hosts, exact)},
          {"stages", make_table("Useful time by stage", timings.stages, exact)},
          {"time", make_table("Core-seconds held by all jobs", std::vector{timings.time}, exact)},
          {"jobs", make_table("Jobs", timings.jobs, exact)}};
}

Table software_table(const Timings& timings) {
  std::map<std::string, std::set<std::string>> versions;
  for (const JobRow& job : timings.jobs) {
    for (const auto& [name, version] : job.provenance.value_or(Provenance())) versions[name].insert(version);
  }
  Table table{.title = "Software", .columns = {{"Part", false}, {"Version", false}}};
  for (const auto& [name, all] : versions)
    table.rows.push_back({name, fmt::format("{}", fmt::join(all, "; "))});
  return table;
}

}  // namespace

std::vector<std::string> report_tables() {
  std::vector<std::string> names;
  for (const auto& entry : named_tables({}, false)) names.push_back(entry.first);
  return names;
}

std::string format_report(const Timings& timings, const std::string& format, const std::string& table) {
  if (format == "json") {
    Json json = timings;
    for (Json& job : json["jobs"]) job.emplace("provenance", nullptr);
    return to_text(table.empty() ? json : json.at(table), 2) + "\n";
  }
  const std::string only = table.empty() && format == "csv" ? "levels" : table;
  std::vector<Table> tables;
  for (auto& [name, each] : named_tables(timings, format == "csv")) {
    if (only.empty() ? !each.rows.empty() : only == name) tables.push_back(std::move(each));
  }
  if (format == "csv") return tables.at(0).csv();
  if (only.empty() && !timings.jobs.empty()) tables.push_back(software_table(timings));
  std::string out = fmt::format("{}{}\n", format == "latex" ? "% " : "", printable(timings.description));
  for (const Table& each : tables) out += "\n" + (format == "latex" ? each.latex() : each.text());
  return out;
}

}  // namespace pqrsa
