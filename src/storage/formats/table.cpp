#include "storage/formats/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/units.h"

namespace pqrsa {

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string format_amount(double amount) {
  if (amount >= 99.95) return format_count(std::llround(amount));
  const int decimals = amount > 0 ? 2 - static_cast<int>(std::floor(std::log10(amount))) : 0;
  return fmt::format("{:.{}f}", amount, std::min(decimals, 6));
}

namespace {

using Row = std::vector<std::string>;

Row headings(const Table& table) {
  Row row;
  for (const Table::Column& column : table.columns) row.push_back(column.heading);
  return row;
}

std::string csv_cell(const std::string& cell, bool numeric) {
  std::string text = printable(cell);
  // A spreadsheet would run these as formulas.
  const u64 first = text.find_first_not_of(' ');
  if (!numeric && first != std::string::npos &&
      std::string_view("=+-@").find(text[first]) != std::string::npos) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",\";") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' ? "\"\"" : std::string(1, c);
  return quoted + "\"";
}

std::string latex_text(const std::string& text) {
  static const std::map<char, std::string> kSpecial{{'\\', "\\textbackslash{}"},
                                                    {'^', "\\textasciicircum{}"},
                                                    {'~', "\\textasciitilde{}"},
                                                    {'<', "\\textless{}"},
                                                    {'>', "\\textgreater{}"},
                                                    {'|', "\\textbar{}"},
                                                    {'[', "{[}"},
                                                    {']', "{]}"},
                                                    {'*', "{*}"}};
  std::string escaped;
  for (const char c : printable(text)) {
    if (std::string_view("#$%&_{}").find(c) != std::string::npos) escaped += '\\';
    escaped += kSpecial.contains(c) ? kSpecial.at(c) : std::string(1, c);
  }
  return escaped;
}

std::string latex_row(Row row) {
  std::ranges::transform(row, row.begin(), latex_text);
  return fmt::format("{} \\\\\n", fmt::join(row, " & "));
}

}  // namespace

std::string Table::text() const {
  std::vector<Row> all{headings(*this)};
  all.insert(all.end(), rows.begin(), rows.end());
  std::vector<u64> widths(columns.size());
  for (const Row& row : all) {
    for (u64 i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string out = printable(title) + "\n";
  for (const Row& row : all) {
    std::string line;
    for (u64 i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += "  " + (columns[i].numeric ? padding + printable(row[i]) : printable(row[i]) + padding);
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return out;
}

std::string Table::csv() const {
  std::string out = fmt::format("{}\n", fmt::join(headings(*this), ","));
  for (Row row : rows) {
    for (u64 i = 0; i < row.size(); ++i) row[i] = csv_cell(row[i], columns[i].numeric);
    out += fmt::format("{}\n", fmt::join(row, ","));
  }
  return out;
}

std::string Table::latex() const {
  std::string alignment;
  for (const Column& column : columns) alignment += column.numeric ? 'r' : 'l';
  std::string out = fmt::format(
      "\\begin{{table}}\n\\centering\\footnotesize\n\\begin{{tabular}}{{{}}}\n\\hline\n{}\\hline\n",
      alignment, latex_row(headings(*this)));
  for (const Row& row : rows) out += latex_row(row);
  return out + fmt::format("\\hline\n\\end{{tabular}}\n\\caption{{{}}}\n\\end{{table}}\n", latex_text(title));
}

}  // namespace pqrsa
