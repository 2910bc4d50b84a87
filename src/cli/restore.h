// `pqrsa restore`: a run, and so key.pub, from a durable directory or from key.sec and its seed.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"

namespace pqrsa {

Preparation prepare_restore(const Invocation& invocation);

}  // namespace pqrsa
