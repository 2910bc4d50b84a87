// `pqrsa report`: the timings of one run, or of several side by side, as tables.
#pragma once

#include <string>
#include <vector>

namespace pqrsa {

struct Timings;

std::vector<std::string> report_tables();

// `format` is text, csv, json or latex. With no `table`, CSV gives the levels of one run or the times of
// several, and the others give everything. CSV has no place for warnings, so they go to stderr.
std::string format_report(std::vector<Timings> runs, const std::string& format, const std::string& table);

}  // namespace pqrsa
