#include "report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "formats/table.h"
#include "report/cells.h"

namespace pqrsa {
namespace {

using Runs = std::vector<Timings>;
using NamedTables = std::vector<std::pair<std::string, Table>>;

// The rows of all the runs, one below another.
template <class Rows>
Table stacked_table(const std::string& title, const Runs& runs, const Rows& rows_of, bool exact) {
  const bool several = runs.size() > 1;
  const auto cells_in = [&](const std::string& run, const auto& row) {
    std::vector<Cell> cells = cells_of(row);
    if (several) cells.insert(cells.begin(), {"run", "Run", text_figure(run)});
    if (!several) std::erase_if(cells, [](const Cell& cell) { return cell.compares; });
    return cells;
  };
  std::vector<std::vector<Cell>> rows;
  for (const Timings& run : runs) {
    for (const auto& row : std::invoke(rows_of, run)) rows.push_back(cells_in(run.run, row));
  }
  const auto model = cells_in("", std::ranges::range_value_t<std::invoke_result_t<Rows, const Timings&>>());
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

// Each has the name of its field in Timings.
NamedTables stacked_tables(const Runs& runs, bool exact) {
  const bool searched =
      std::ranges::any_of(runs, [](const Timings& run) { return run.timeline.contains("primes"); });
  return {{"levels", stacked_table("Time per tree level (wall: summed over its tasks; elapsed: on the clock; "
                                   "fused: multiplied in memory, many levels to a task)",
                                   runs, &Timings::levels, exact)},
          {"hosts", stacked_table(searched ? "Prime search by host" : "Hosts", runs, &Timings::hosts, exact)},
          {"stages", stacked_table("Useful time by stage", runs, &Timings::stages, exact)},
          {"time", stacked_table(
                       "Core-seconds held by all jobs, and the time during which any job ran", runs,
                       [](const Timings& run) { return std::vector{run.time}; }, exact)},
          {"forecast", stacked_table("The run beside the forecast made when it was submitted", runs,
                                     &Timings::forecast, exact)},
          {"jobs", stacked_table("Jobs", runs, &Timings::jobs, exact)}};
}

// A line for each stage or level, and columns for each run.
template <class Row, class Name>
Table side_by_side(Table table, const Runs& runs, std::vector<Row> Timings::*rows, const Name& name_of) {
  std::vector<std::vector<std::string>> names;
  for (const Timings& run : runs) {
    for (const Row& row : run.*rows) {
      if (std::ranges::count(names, name_of(row)) == 0) names.push_back(name_of(row));
    }
  }
  table.rows = names;
  for (const Timings& run : runs) {
    const bool compared = &run != runs.data() && run.time.speed_up;
    table.columns.push_back({run.run});
    if (compared) table.columns.insert(table.columns.end(), {{"Speed-up"}, {"Efficiency"}});
    for (u64 i = 0; i < names.size(); ++i) {
      const auto found = std::ranges::find(run.*rows, names[i], name_of);
      const Row row = found != (run.*rows).end() ? *found : Row();
      std::vector<std::string>& line = table.rows[i];
      line.push_back(row.stage.empty() ? "" : seconds_figure(row.elapsed_seconds).shown);
      if (compared)
        line.insert(line.end(),
                    {speed_up_figure(row.speed_up).shown, efficiency_figure(row.efficiency).shown});
    }
  }
  return table;
}

NamedTables compared_tables(const Runs& runs) {
  return {{"stages", side_by_side({"Elapsed seconds by stage", {{"Stage", false}}}, runs, &Timings::stages,
                                  [](const StageRow& row) { return std::vector{row.stage}; })},
          {"levels", side_by_side({"Elapsed seconds per tree level", {{"Stage", false}, {"Level"}}}, runs,
                                  &Timings::levels, [](const LevelRow& row) {
                                    return std::vector{row.stage, std::to_string(row.level)};
                                  })}};
}

Table software_table(const Runs& runs) {
  std::map<std::string, std::set<std::string>> versions;
  for (const Timings& run : runs) {
    for (const JobRow& job : run.jobs) {
      for (const auto& [name, version] : job.provenance.value_or(Provenance()))
        versions[name].insert(version);
    }
  }
  Table table{.title = "Software", .columns = {{"Part", false}, {"Version", false}}};
  for (const auto& [name, all] : versions)
    table.rows.push_back({name, fmt::format("{}", fmt::join(all, "; "))});
  return table;
}

Json report_json(const Runs& runs, const std::string& table) {
  Json all = Json::array();
  for (const Timings& run : runs) {
    Json json = run;
    for (Json& job : json["jobs"]) job.emplace("provenance", nullptr);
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
  return table.empty() ? Json{{"runs", all}} : all;
}

std::vector<Table> tables_for_people(const Runs& runs, const std::string& only) {
  NamedTables named = stacked_tables(runs, false);
  if (runs.size() > 1) {
    NamedTables first = compared_tables(runs);
    first.insert(first.begin(), *std::ranges::find(named, "time", &NamedTables::value_type::first));
    std::erase_if(named, [&](const auto& each) {
      return std::ranges::count(first, each.first, &NamedTables::value_type::first) != 0 ||
             (only.empty() && each.first == "jobs");
    });
    named.insert(named.begin(), first.begin(), first.end());
  }
  named.emplace_back("software", software_table(runs));
  std::vector<Table> tables;
  for (auto& [name, table] : named) {
    if (only.empty() ? !table.rows.empty() : only == name) tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace

std::vector<std::string> report_tables() {
  std::vector<std::string> names;
  for (const auto& entry : stacked_tables({}, false)) names.push_back(entry.first);
  return names;
}

std::string format_report(const Runs& runs, const std::string& format, const std::string& table) {
  const bool several = runs.size() > 1;
  if (format == "json") return to_text(report_json(runs, table), 2) + "\n";
  if (format == "csv") {
    const NamedTables named = stacked_tables(runs, true);
    const std::string only = !table.empty() ? table : (several ? "time" : "levels");
    return std::ranges::find(named, only, &NamedTables::value_type::first)->second.csv();
  }
  std::string out;
  for (const Timings& run : runs) {
    const bool apart = several && run.finished && runs[0].finished && !run.time.speed_up;
    out += fmt::format("{}{}{}{}\n", format == "latex" ? "% " : "",
                       printable((several ? run.run + ": " : "") + run.description),
                       run.finished ? "" : " (not finished)",
                       apart ? " (other work than the first run's, so it has no speed-up)" : "");
  }
  for (const Table& each : tables_for_people(runs, table))
    out += "\n" + (format == "latex" ? each.latex() : each.text());
  return out;
}

}  // namespace pqrsa
