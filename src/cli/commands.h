// The commands that are no jobs. Each calls the code for its work, and prints the result.
#pragma once

#include "campaign/launch/invocation.h"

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

}  // namespace pqrsa
