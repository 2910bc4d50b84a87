// `pqrsa report`: a run's timings as tables.
#pragma once

#include <string>
#include <vector>

#include "base/record.h"

namespace pqrsa {

std::vector<std::string> report_tables();

// `format` is text, csv, json or latex. With no `table`, CSV gives the levels and the others give everything.
std::string format_report(const Json& timings, const std::string& format, const std::string& table);

}  // namespace pqrsa
