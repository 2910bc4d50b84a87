// The commands that turn files into files, with or without a run to resume: multiply, and all that use a key.
#pragma once

#include "cli/command_line.h"

namespace pqrsa {

Status multiply_command(const Invocation& invocation);
Status key_use_command(const Invocation& invocation);

}  // namespace pqrsa
