// The commands that make and check a key.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"

namespace pqrsa {

// Throws if the command asks for another key than the run's. With `whole_key`, its defaults count too.
void refuse_other_parameters(const RunView& run, const Choices& choices, bool whole_key);

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
// For repair too.
Preparation prepare_check(const Invocation& invocation);

}  // namespace pqrsa
