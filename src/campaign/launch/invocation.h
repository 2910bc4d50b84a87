// A command, as the user has asked for it.
#pragma once

#include "base/units.h"
#include "campaign/settings/options.h"

namespace pqrsa {

struct PreparedRun;

// The second half of a command's start: it makes or restores the run, and takes it.
using Commitment = std::function<PreparedRun()>;
// The first half examines what the command asks for. It runs on rank 0 alone, and is told whether all ranks
// share one node. Under `submit` it changes nothing.
using Preparation = std::function<Commitment(bool one_node)>;

// Its settings come from flags and the config.
struct Invocation : Choices {
  std::string command;
  std::map<std::string, std::string> arguments;             // The command's own, by name; a switch is "true".
  std::map<std::string, std::vector<std::string>> repeats;  // The later values of one that may be repeated.
  std::map<std::string, PathKind> path_kinds;               // Of the arguments that are paths.
  std::vector<NodeClass> classes;
  bool submitted = false;          // The command is a job for Slurm to run.
  std::vector<std::string> words;  // As they were typed, after the program's name.
  fs::path checked_durable;        // Under `submit`, that of the run that is checked. The check has its own.

  std::string argument(const std::string& name) const {
    return arguments.contains(name) ? arguments.at(name) : std::string();
  }
  u64 count(const std::string& name) const { return has(name) ? parse_count(argument(name)) : 0; }
  bool has(const std::string& name) const { return arguments.contains(name); }
};

}  // namespace pqrsa
