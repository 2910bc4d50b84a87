// Reads the command line. command_list.cpp says what it may hold.
#pragma once

#include <variant>
#include "base/units.h"
#include "cli/options.h"

namespace pqrsa {

enum class PathKind { kFile, kOutput, kFolder };

// By what the help calls a value, such as FILE or RUN. Nothing if it is no path.
std::optional<PathKind> path_kind_of(const std::string& value_name);

struct Invocation;
struct PreparedRun;

// The second half of a command's start: it makes or restores the run, and takes it.
using Commitment = std::function<PreparedRun()>;
// The first half examines what the command asks for. It runs on rank 0 alone, and is told whether all ranks
// share one node. Under `submit` it changes nothing.
using Preparation = std::function<Commitment(bool one_node)>;

using PlainCommand = Status (*)(const Invocation&);
using JobCommand = Preparation (*)(const Invocation&);  // All ranks then work on its run.
using Handler = std::variant<PlainCommand, JobCommand>;

// Its settings come from flags and the config.
struct Invocation : Choices {
  std::string command;
  Handler handler;
  std::map<std::string, std::string> arguments;             // The command's own, by name; a switch is "true".
  std::map<std::string, std::vector<std::string>> repeats;  // The later values of one that may be repeated.
  std::map<std::string, PathKind> path_kinds;               // Of the arguments that are paths.
  std::vector<NodeClass> classes;
  bool submitted = false;          // The command is a job for Slurm to run.
  bool lists_all = false;          // The help hides no flag.
  std::vector<std::string> words;  // As they were typed, after the program's name.
  fs::path checked_durable;        // Under `submit`, that of the run that is checked. The check has its own.

  std::string argument(const std::string& name) const {
    return arguments.contains(name) ? arguments.at(name) : std::string();
  }
  u64 count(const std::string& name) const { return has(name) ? parse_count(argument(name)) : 0; }
  bool has(const std::string& name) const { return arguments.contains(name); }
};

// Nothing if the arguments asked only for help or the version, which rank 0 has then printed.
std::optional<Invocation> parse_command_line(int argc, char** argv);

}  // namespace pqrsa
