// `pqrsa report`: a run's timings as tables.
#pragma once

#include <string>
#include <vector>

namespace pqrsa {

struct Timings;

std::vector<std::string> report_tables();

// `format` is text, csv, json or latex. With no `table`, CSV gives the levels and the others give everything.
std::string format_report(const Timings& timings, const std::string& format, const std::string& table);

}  // namespace pqrsa
