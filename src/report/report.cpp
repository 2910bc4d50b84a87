#include "report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/json.h"
#include "base/units.h"
#include "formats/table.h"

namespace pqrsa {
namespace {

constexpr u64 kMostHostsShown = 4;

enum class Kind { kText, kCount, kSeconds, kBytes, kFlag, kHosts, kBounds };

struct Field {
  const char* key;  // In JSON, and the heading in CSV.
  const char* heading;
  Kind kind;
};

struct Section {
  const char* name;
  const char* title;
  std::vector<Field> fields;
};

const std::vector<Section>& sections() {
  using enum Kind;
  static const std::vector<Section> all{{"levels",
                                         "Time per tree level, summed over its products (fused: "
                                         "multiplied in memory, many levels to a task)",
                                         {{"level", "Level", kCount},
                                          {"products", "Products", kCount},
                                          {"wall_seconds", "Wall (s)", kSeconds},
                                          {"cpu_seconds", "CPU (s)", kSeconds},
                                          {"io_seconds", "I/O (s)", kSeconds},
                                          {"peak_bytes", "Peak memory", kBytes},
                                          {"fused", "Fused", kFlag},
                                          {"tile_tasks", "Tile tasks", kCount},
                                          {"stage", "Stage", kText},
                                          {"hosts", "Hosts", kHosts}}},
                                        {"hosts",
                                         "Prime search by host",
                                         {{"host", "Host", kText},
                                          {"primes", "Primes", kCount},
                                          {"search_core_seconds", "Core-seconds", kSeconds},
                                          {"primes_per_core_hour", "Primes per core-hour", kCount},
                                          {"kernel", "Kernel", kText},
                                          {"sieve_bounds_log2", "Sieve bounds", kBounds},
                                          {"node_class", "Class", kText},
                                          {"cpu", "CPU", kText}}},
                                        {"stages",
                                         "Useful time by stage",
                                         {{"stage", "Stage", kText},
                                          {"wall_seconds", "Wall (s)", kSeconds},
                                          {"core_seconds", "Core-seconds", kSeconds},
                                          {"cpu_seconds", "CPU (s)", kSeconds},
                                          {"io_seconds", "I/O (s)", kSeconds},
                                          {"read_bytes", "Read", kBytes},
                                          {"written_bytes", "Written", kBytes},
                                          {"peak_bytes", "Peak memory", kBytes}}},
                                        {"time",
                                         "Core-seconds held by all jobs",
                                         {{"useful_core_seconds", "Useful", kSeconds},
                                          {"lost_core_seconds", "Lost", kSeconds},
                                          {"idle_core_seconds", "Idle", kSeconds},
                                          {"total_core_seconds", "Total", kSeconds}}},
                                        {"jobs",
                                         "Jobs",
                                         {{"id", "Job", kText},
                                          {"seconds", "Seconds", kSeconds},
                                          {"ranks", "Ranks", kCount},
                                          {"cores", "Cores", kCount},
                                          {"ending", "Ending", kText}}}};
  return all;
}

// `exact` is for programs: no units, separators or abridging.
std::string cell(const Json& value, Kind kind, bool exact) {
  switch (kind) {
    case Kind::kText:
      return value;
    case Kind::kCount:
      return exact ? std::to_string(value.get<u64>()) : format_count(value);
    case Kind::kSeconds:
      return fmt::format("{:.{}f}", value.get<double>(), exact ? 6 : 3);
    case Kind::kBytes:
      return exact ? value.dump() : format_size(value);
    case Kind::kFlag:
      return exact ? value.dump() : (value == true ? "yes" : "");
    case Kind::kHosts:
      if (!exact && value.size() > kMostHostsShown) return fmt::format("{} hosts", value.size());
      return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), " "));
    case Kind::kBounds:
      return value.empty() ? "" : fmt::format("2^{}", fmt::join(value.get<std::vector<u64>>(), " 2^"));
  }
  return {};
}

Table make_table(const Section& section, const Json& timings, bool exact) {
  Table table{.title = section.title};
  for (const Field& field : section.fields) {
    const bool numeric =
        field.kind == Kind::kCount || field.kind == Kind::kSeconds || field.kind == Kind::kBytes;
    table.columns.push_back({exact ? field.key : field.heading, numeric});
  }
  const Json& content = timings.at(section.name);
  for (const Json& row : content.is_array() ? content : Json::array({content})) {
    std::vector<std::string>& cells = table.rows.emplace_back();
    for (const Field& field : section.fields) cells.push_back(cell(row.at(field.key), field.kind, exact));
  }
  return table;
}

Table software_table(const Json& timings) {
  std::map<std::string, std::set<std::string>> versions;
  for (const Json& job : timings.at("jobs")) {
    for (const auto& [name, version] : job.at("provenance").items())
      versions[name].insert(version.get<std::string>());
  }
  Table table{.title = "Software", .columns = {{"Part", false}, {"Version", false}}};
  for (const auto& [name, all] : versions)
    table.rows.push_back({name, fmt::format("{}", fmt::join(all, "; "))});
  return table;
}

}  // namespace

std::vector<std::string> report_tables() {
  std::vector<std::string> names;
  for (const Section& section : sections()) names.emplace_back(section.name);
  return names;
}

std::string format_report(const Json& timings, const std::string& format, const std::string& table) {
  if (format == "json") return to_text(table.empty() ? timings : timings.at(table), 2) + "\n";
  const std::string only = table.empty() && format == "csv" ? "levels" : table;
  std::vector<Table> tables;
  for (const Section& section : sections()) {
    if (only.empty() ? timings.at(section.name).empty() : only != section.name) continue;
    tables.push_back(make_table(section, timings, format == "csv"));
  }
  if (format == "csv") return tables.at(0).csv();
  if (only.empty() && !timings.at("jobs").empty()) tables.push_back(software_table(timings));
  std::string out =
      fmt::format("{}{}\n", format == "latex" ? "% " : "", printable(timings.at("description")));
  for (const Table& each : tables) out += "\n" + (format == "latex" ? each.latex() : each.text());
  return out;
}

}  // namespace pqrsa
