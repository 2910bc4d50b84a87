// `pqrsa doctor`: each rank examines its node and the directories, and rank 0 prints what they found.
#pragma once

#include "cli/command_line.h"

namespace pqrsa {

Status doctor_command(const Invocation& invocation);

}  // namespace pqrsa
