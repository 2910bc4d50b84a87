// The commands that make, check, import and export a key.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"

namespace pqrsa {

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
// For repair too.
Preparation prepare_check(const Invocation& invocation);
Status import_command(const Invocation& invocation);
Status export_command(const Invocation& invocation);

}  // namespace pqrsa
