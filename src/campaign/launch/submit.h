// `pqrsa submit`: examines a command, and only then makes its run and queues its jobs.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);

}  // namespace pqrsa
