// The man page, the shells' completions and the modulefile, which `make install` has the program write.
#pragma once

#include "campaign/settings/options.h"

namespace pqrsa {

// The command line, as it is declared.
struct Manual {
  struct Argument {
    std::string spelling;  // --name, or NAME for a positional one.
    std::string value_name, help;
    std::vector<std::string> choices;
    std::optional<PathKind> path;
    bool takes_value = false, required = false, repeats = false;

    bool is_flag() const { return spelling.starts_with("--"); }
  };
  struct Entry {
    std::string name, group, summary, examples;
    std::vector<Argument> arguments;
  };

  std::string summary, examples, exit_statuses;
  std::vector<Entry> commands;
};

// In command_line.cpp.
Manual declared_manual();

// In man_page.cpp.
std::string man_page(const Manual& manual);
// `programs` is a folder that must be on PATH too, or empty.
std::string modulefile(const Manual& manual, const std::string& prefix, const std::string& programs);

// In completion.cpp.
std::string bash_completion(const Manual& manual);
std::string zsh_completion(const Manual& manual);

}  // namespace pqrsa
