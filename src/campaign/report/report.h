// `pqrsa report`: the timings of one run, or of several side by side, as tables.
#pragma once

#include <string>
#include <vector>

#include "campaign/report/timings.h"

namespace pqrsa {

// The columns of each table of a report.

// A figure as programs get it, with no units, separators or abridging, and as people do.
struct Figure {
  std::string exact, shown;
  bool numeric = false;
  bool absent = false;  // People see a blank, and are spared a column that has only these.
};

struct Cell {
  const char* key;      // The heading in CSV, which is the field's name in JSON.
  const char* heading;  // Null if it is only for programs.
  Figure figure;
  bool compares = false;  // It is there only for several runs.
};

Figure text_figure(const std::string& value);
Figure seconds_figure(double value);
Figure speed_up_figure(std::optional<double> value);
Figure percent_figure(std::optional<double> value);
// It ends each row of a run's tables.
Cell key_bytes_cell(std::optional<u64> bytes);

std::vector<Cell> cells_of(const LevelRow& row);
std::vector<Cell> cells_of(const HostRow& row);
std::vector<Cell> cells_of(const StageRow& row);
std::vector<Cell> cells_of(const TimeRow& row);
std::vector<Cell> cells_of(const JobRow& row);
std::vector<Cell> cells_of(const ForecastRow& row);
std::vector<Cell> cells_of(const SizeRow& row);

// The report.

std::vector<std::string> report_tables();

// `format` is text, csv, json or latex. With no `table`, CSV gives the levels of one run or the times of
// several, and the others give everything. CSV has no place for warnings, so they go to stderr.
std::string format_report(std::vector<Timings> runs, const std::string& format, const std::string& table);

}  // namespace pqrsa
