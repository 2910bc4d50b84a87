#include "campaign/report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

using Runs = std::vector<Timings>;
using NamedTables = std::vector<std::pair<std::string, Table>>;

// `model` has the cells of any row.
Table table_of(const std::string& title, const std::vector<Cell>& model,
               const std::vector<std::vector<Cell>>& rows, bool exact) {
  Table table{.title = title, .rows = {rows.size(), std::vector<std::string>()}};
  for (u64 i = 0; i < model.size(); ++i) {
    const bool absent =
        !rows.empty() && std::ranges::all_of(rows, [i](const auto& row) { return row[i].figure.absent; });
    if (!exact && (absent || model[i].heading == nullptr)) continue;
    table.columns.push_back({exact ? model[i].key : model[i].heading, model[i].figure.numeric});
    for (u64 row = 0; row < rows.size(); ++row)
      table.rows[row].push_back(exact ? rows[row][i].figure.exact : rows[row][i].figure.shown);
  }
  return table;
}

// The rows of all the runs, one below another.
template <class Rows>
Table stacked_table(const std::string& title, const Runs& runs, const Rows& rows_of, bool exact) {
  const bool several = !runs.empty() && runs[0].time.group;
  const auto cells_in = [&](const Timings& run, const auto& row) {
    std::vector<Cell> cells = cells_of(row);
    if (several) cells.insert(cells.begin(), {"run", "Run", text_figure(run.run)});
    if (!several) std::erase_if(cells, [](const Cell& cell) { return cell.compares; });
    cells.push_back(key_bytes_cell(run.key_bytes));
    return cells;
  };
  std::vector<std::vector<Cell>> rows;
  for (const Timings& run : runs) {
    for (const auto& row : std::invoke(rows_of, run)) rows.push_back(cells_in(run, row));
  }
  return table_of(title,
                  cells_in({}, std::ranges::range_value_t<std::invoke_result_t<Rows, const Timings&>>()),
                  rows, exact);
}

Table sizes_table(const Runs& medians, bool exact) {
  std::vector<std::vector<Cell>> rows;
  for (const SizeRow& row : rows_by_size(medians)) rows.push_back(cells_of(row));
  return table_of(
      "Elapsed seconds by key size, as in the paper's Table 4.1 (decryption: its three stages, and the "
      "blinding)",
      cells_of(SizeRow()), rows, exact);
}

// Each but the first has the name of its field in Timings.
NamedTables stacked_tables(const Runs& runs, const Runs& medians, bool exact) {
  const bool searched =
      std::ranges::any_of(runs, [](const Timings& run) { return run.timeline.contains("primes"); });
  return {
      {"sizes", sizes_table(medians, exact)},
      {"levels", stacked_table("Time per tree level (wall: summed over its tasks; elapsed: on the clock; "
                               "fused: multiplied in memory, many levels to a task)",
                               runs, &Timings::levels, exact)},
      {"hosts", stacked_table(searched ? "Prime search by host" : "Hosts", runs, &Timings::hosts, exact)},
      {"stages", stacked_table("Useful time by stage", runs, &Timings::stages, exact)},
      {"time", stacked_table(
                   "Core-seconds held by all jobs, and the time during which any job ran",
                   exact ? runs : medians, [](const Timings& run) { return std::vector{run.time}; }, exact)},
      {"forecast", stacked_table("The run beside the forecast made when it was submitted", runs,
                                 &Timings::forecast, exact)},
      {"jobs", stacked_table("Jobs", runs, &Timings::jobs, exact)}};
}

// A line for each stage or level, and columns for each run.
template <class Row>
Table side_by_side(Table table, const Runs& medians, std::vector<Row> Timings::*rows) {
  std::vector<std::vector<std::string>> names;
  for (const Timings& run : medians) {
    for (const Row& row : run.*rows) {
      if (std::ranges::count(names, row.name()) == 0) names.push_back(row.name());
    }
  }
  table.rows = names;
  for (const Timings& run : medians) {
    const bool compared = &run != medians.data() && run.time.speed_up;
    table.columns.push_back({run.run});
    if (run.time.spread) table.columns.push_back({"Spread"});
    if (compared) table.columns.insert(table.columns.end(), {{"Speed-up"}, {"Efficiency"}});
    for (u64 i = 0; i < names.size(); ++i) {
      const auto found = std::ranges::find(run.*rows, names[i], &Row::name);
      const Row row = found != (run.*rows).end() ? *found : Row();
      std::vector<std::string>& line = table.rows[i];
      line.push_back(row.stage.empty() ? "" : seconds_figure(row.elapsed_seconds).shown);
      if (run.time.spread) line.push_back(percent_figure(row.spread).shown);
      if (compared)
        line.insert(line.end(), {speed_up_figure(row.speed_up).shown, percent_figure(row.efficiency).shown});
    }
  }
  return table;
}

// A line for each value that some job had, with the runs that had it unless all did.
Table values_table(Table table, const Runs& runs,
                   const std::function<StoredSettings(const JobRow&)>& values_of) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> users;
  for (const Timings& run : runs) {
    for (const JobRow& job : run.jobs) {
      for (const auto& [name, value] : values_of(job)) users[{name, value}].insert(run.run);
    }
  }
  const bool differ =
      std::ranges::any_of(users, [&](const auto& each) { return each.second.size() != runs.size(); });
  if (differ) table.columns.push_back({"Runs", false});
  for (const auto& [value, names] : users) {
    table.rows.push_back({value.first, value.second});
    if (differ)
      table.rows.back().push_back(names.size() == runs.size() ? "all"
                                                              : fmt::format("{}", fmt::join(names, " ")));
  }
  return table;
}

Table settings_table(const Runs& runs) {
  return values_table(
      {"Filesystem and settings (memory, threads: of a rank; any other setting had its default)",
       {{"Name", false}, {"Value", false}}},
      runs, [](const JobRow& job) {
        StoredSettings values = job.settings;
        if (!job.filesystem.empty()) values["filesystem"] = job.filesystem;
        return values;
      });
}

Table software_table(const Runs& runs) {
  return values_table({"Software", {{"Part", false}, {"Version", false}}}, runs,
                      [](const JobRow& job) { return job.provenance.value_or(Provenance()); });
}

Json json_of(const Timings& run) {
  Json json = run;
  const Json key_bytes = json.emplace("key_bytes", nullptr).first.value();
  for (Json& job : json["jobs"]) job.emplace("provenance", nullptr);
  json["time"]["key_bytes"] = key_bytes;
  for (const char* table : {"levels", "hosts", "stages", "forecast", "jobs"}) {
    for (Json& row : json[table]) row["key_bytes"] = key_bytes;
  }
  return json;
}

Json report_json(const Runs& runs, const Runs& medians, const std::string& table) {
  if (table == "sizes") return rows_by_size(medians);
  Json all = Json::array();
  for (const Timings& run : runs) {
    const Json json = json_of(run);
    if (runs.size() == 1) return table.empty() ? json : json.at(table);
    if (table.empty()) {
      all.push_back(json);
      continue;
    }
    for (const Json& row : json.at(table).is_array() ? json.at(table) : Json::array({json.at(table)})) {
      all.push_back(row);
      all.back()["run"] = run.run;
    }
  }
  return table.empty() ? Json{{"runs", all}, {"sizes", rows_by_size(medians)}} : all;
}

std::vector<Table> tables_for_people(const Runs& runs, const Runs& medians, const std::string& only) {
  NamedTables named = stacked_tables(runs, medians, false);
  const auto place_of = [&](const char* name) {
    return std::ranges::find(named, name, &NamedTables::value_type::first);
  };
  if (runs.size() > 1) {
    place_of("stages")->second =
        side_by_side({"Elapsed seconds by stage", {{"Stage", false}}}, medians, &Timings::stages);
    place_of("levels")->second = side_by_side(
        {"Elapsed seconds per tree level", {{"Stage", false}, {"Level"}}}, medians, &Timings::levels);
    for (const char* name : {"levels", "stages", "time", "sizes"})
      std::rotate(named.begin(), place_of(name), place_of(name) + 1);
    if (only.empty()) named.erase(place_of("jobs"));
  }
  const std::vector<SizeRow> sizes = rows_by_size(medians);
  if (only.empty() && (sizes.empty() || sizes.front().key_bytes == sizes.back().key_bytes))
    named.erase(place_of("sizes"));
  named.insert(named.end(), {{"settings", settings_table(medians)}, {"software", software_table(medians)}});
  std::vector<Table> tables;
  for (auto& [name, table] : named) {
    if (only.empty() ? !table.rows.empty() : only == name) tables.push_back(std::move(table));
  }
  return tables;
}

// What each run, or each set of repeats, computed.
std::vector<std::string> heading_lines(const Runs& runs, const Runs& medians) {
  std::vector<std::string> lines;
  for (const Timings& median : medians) {
    std::vector<std::string> names;
    for (const Timings& run : runs) {
      if (run.time.group == median.run) names.push_back(run.run);
    }
    const bool apart = runs.size() > 1 && median.finished && runs[0].finished && !median.time.speed_up;
    lines.push_back(fmt::format("{}{}{}{}{}", fmt::join(names, ", "), names.empty() ? "" : ": ",
                                median.description, median.finished ? "" : " (not finished)",
                                apart ? " (other work than the first run's, so it has no speed-up)" : ""));
  }
  if (medians.size() < runs.size())
    lines.emplace_back(
        "Repeats go by the name of the first, with their median time. The spread is their range over that "
        "median.");
  return lines;
}

std::vector<std::string> warning_lines(const Runs& runs) {
  std::vector<std::string> lines;
  for (const Timings& run : runs) {
    for (const std::string& warning : run.warnings)
      lines.push_back("warning: " + (runs.size() > 1 ? run.run + ": " : "") + warning);
  }
  return lines;
}

}  // namespace

std::vector<std::string> report_tables() {
  std::vector<std::string> names;
  for (const auto& entry : stacked_tables({}, {}, false)) names.push_back(entry.first);
  return names;
}

std::string format_report(Runs runs, const std::string& format, const std::string& table) {
  const bool several = runs.size() > 1;
  const Runs medians = several ? compare_runs(runs) : runs;
  if (format == "json") return to_text(report_json(runs, medians, table), 2) + "\n";
  if (format == "csv") {
    for (const std::string& line : warning_lines(runs)) say(printable(line));
    const NamedTables named = stacked_tables(runs, medians, true);
    const std::string only = !table.empty() ? table : (several ? "time" : "levels");
    return std::ranges::find(named, only, &NamedTables::value_type::first)->second.csv();
  }
  std::string out;
  for (const auto& lines : {heading_lines(runs, medians), warning_lines(runs)}) {
    for (const std::string& line : lines) out += (format == "latex" ? "% " : "") + printable(line) + "\n";
  }
  for (const Table& each : tables_for_people(runs, medians, table))
    out += "\n" + (format == "latex" ? each.latex() : each.text());
  return out;
}

}  // namespace pqrsa
