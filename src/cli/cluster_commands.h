// The commands for a run's life on a cluster.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"
#include "forecast/proposal.h"

namespace pqrsa {

Status plan_command(const Invocation& invocation);
// Leaves the forecast in the durable directory, unless a job has already worked on the run.
void keep_forecast(Proposal proposal, const RunView& run);
// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);
Status stop_command(const Invocation& invocation);
Status tend_command(const Invocation& invocation);
Status tend_template_command(const Invocation& invocation);

}  // namespace pqrsa
