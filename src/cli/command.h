// One command of the command line, as its arguments are declared. They all land in the invocation.
#pragma once

#include <functional>

#include "cli/command_line.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace pqrsa {

// What the commands of one parser share.
struct Parser {
  CLI::App& app;
  bool lists_all = false;  // The help hides no flag.
  CommandLine line;
  std::map<const CLI::Option*, PathKind> paths;
};

class Command {
 public:
  // A command with no group is hidden.
  Command(Parser& parser, const std::string& group, const std::string& name, Handler handler,
          const std::string& summary, const std::string& examples);

  // `spelling` is --name for a flag, or NAME for a positional argument. For an output, - is stdout.
  Command& value(const std::string& spelling, const ValueType& type, const std::string& help);
  Command& needs(const std::string& spelling, const ValueType& type, const std::string& help);
  // Once for each of a batch.
  Command& needs_each(const std::string& spelling, const ValueType& type, const std::string& help);
  Command& each_run(const std::string& spelling, const std::string& help);  // Any number of times.
  Command& runs(const std::string& help);                                   // One or more.
  Command& toggle(const std::string& spelling, const std::string& help);

  // These limit the last value.
  Command& one_of(const std::vector<std::string>& choices);
  Command& from_one_to(u64 most);

  Command& settings(const std::function<bool(const Option&)>& wanted);
  Command& only_settings(const std::vector<std::string>& names);
  Command& job_settings();
  // Only --help-all lists these flags, which seldom or never affect this command. The same goes for rare
  // settings, unless only_settings names them.
  Command& hiding(const std::vector<std::string>& flags);

  // Arguments that many commands have.
  Command& run() { return needs("RUN", kRunType, "The run directory"); }
  Command& key(const char* file) { return needs("--key", kFileType, file); }
  Command& out(const std::string& help) { return needs("--out", kOutputType, help); }
  Command& exponent() { return value("--exponent", {"E"}, "Which of a batch key's exponents [its first]"); }
  // A command with --key has this without asking.
  Command& fingerprint() {
    return value("--fingerprint", {"HEX"}, "Refuse any key but the one with this fingerprint");
  }
  Command& json() { return toggle("--json", "Print JSON"); }
  Command& seconds(const std::string& help);
  Command& format();
  Command& number_format();
  Command& resumable();
  Command& uses_key();  // It is resumable, and may be a rehearsal.

 private:
  void give_type(CLI::Option* option, const ValueType& type);

  Parser& parser_;
  CLI::App& app_;
  Invocation& invocation_;
  CLI::Option* last_ = nullptr;
};

// Starts each command of one parser.
struct Commands {
  Parser& parser;
  const char* group = "";  // The heading in the help.

  Commands under(const char* heading) const { return {parser, heading}; }
  Command operator()(const char* name, Handler handler, const char* summary, const char* examples) const {
    return {parser, group, name, handler, summary, examples};
  }
};

void add_commands(const Commands& command);

}  // namespace pqrsa
