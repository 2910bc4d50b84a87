// Reads the command line. command_list.cpp says what it may hold.
#pragma once

#include <variant>

#include "campaign/launch/invocation.h"

namespace pqrsa {

using PlainCommand = Status (*)(const Invocation&);
using JobCommand = Preparation (*)(const Invocation&);  // All ranks then work on its run.
using Handler = std::variant<PlainCommand, JobCommand>;

struct CommandLine {
  Invocation invocation;
  Handler handler;
};

// Nothing if the arguments asked only for help or the version, which rank 0 has then printed.
std::optional<CommandLine> parse_command_line(int argc, char** argv);

}  // namespace pqrsa
