// What each command of command_list.cpp calls.
#pragma once

#include "campaign/forecast/forecast.h"
#include "cli/launch.h"

namespace pqrsa {

Status plan_command(const Invocation& invocation);
Status stop_command(const Invocation& invocation);
Status doctor_command(const Invocation& invocation);
Status estimate_command(const Invocation& invocation);
Status status_command(const Invocation& invocation);
Status report_command(const Invocation& invocation);
Status info_command(const Invocation& invocation);
Status export_command(const Invocation& invocation);
Status import_command(const Invocation& invocation);
Status bench_command(const Invocation& invocation);
Status tend_command(const Invocation& invocation);
Status tend_template_command(const Invocation& invocation);
Status generate_command(const Invocation& invocation);

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
Preparation prepare_restore(const Invocation& invocation);
Preparation prepare_check(const Invocation& invocation);   // For repair too.
Preparation prepare_submit(const Invocation& invocation);  // Continues any run, or makes a key's.
Preparation prepare_multiply(const Invocation& invocation);
Preparation prepare_primes(const Invocation& invocation);
Preparation prepare_audit(const Invocation& invocation);
Preparation prepare_key_use(const Invocation& invocation);

// `prepare` creates or finds the run of the command that is submitted.
Status submit_command(const Invocation& invocation, const Preparation& prepare);
// For that. If there is none, it says why.
std::optional<Forecast> quick_forecast(Proposal proposal);

}  // namespace pqrsa
