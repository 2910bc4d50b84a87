// A table, and its forms as text, CSV and LaTeX. Whatever its cells hold stays text in each.
#pragma once

#include <string>
#include <vector>

namespace pqrsa {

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
