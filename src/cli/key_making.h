// The commands that make and check a key.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"

namespace pqrsa {

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
// For repair too.
Preparation prepare_check(const Invocation& invocation);

}  // namespace pqrsa
