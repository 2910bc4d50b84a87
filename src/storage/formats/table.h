// A table, and its forms as text, CSV and LaTeX. Whatever its cells hold stays text in each.
#pragma once

#include <string>
#include <vector>

namespace pqrsa {

// With spaces for control characters, so that it stays on its line.
std::string printable(std::string text);

// To three digits, or whole if it has more.
std::string format_amount(double amount);

struct Table {
  struct Column {
    std::string heading;
    bool numeric = true;
  };

  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;

  std::string text() const;
  std::string csv() const;
  std::string latex() const;  // Needs no package.
};

}  // namespace pqrsa
