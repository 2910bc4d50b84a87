// The commands that make, check, import and export a key.
#pragma once

#include "cli/command_line.h"

namespace pqrsa {

Status keygen_command(const Invocation& invocation);
Status resume_command(const Invocation& invocation);
Status check_command(const Invocation& invocation);
Status import_command(const Invocation& invocation);
Status export_command(const Invocation& invocation);

}  // namespace pqrsa
