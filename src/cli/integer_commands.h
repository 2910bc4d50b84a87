// The commands on plain integers.
#pragma once

#include "cli/command_line.h"

namespace pqrsa {

Status multiply_command(const Invocation& invocation);

}  // namespace pqrsa
