// The commands for a run's life on a cluster.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"

namespace pqrsa {

Status plan_command(const Invocation& invocation);
// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);
Status stop_command(const Invocation& invocation);
Status tend_command(const Invocation& invocation);
Status tend_template_command(const Invocation& invocation);

}  // namespace pqrsa
