// The commands for a run's life on a cluster.
#pragma once

#include "cli/command_line.h"
#include "cli/launch.h"
#include "forecast/forecast.h"

namespace pqrsa {

Status plan_command(const Invocation& invocation);
// For `submit`. If there is none, it says why.
std::optional<Forecast> quick_forecast(Proposal proposal);
// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);
Status stop_command(const Invocation& invocation);
Status tend_command(const Invocation& invocation);
Status tend_template_command(const Invocation& invocation);

}  // namespace pqrsa
