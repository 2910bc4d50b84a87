// What becomes of the settings that `submit` is given. Each reaches the run or its jobs, or is refused.
#pragma once

#include "cli/command_line.h"

namespace pqrsa {

// Throws for a setting that would do nothing. A config also serves other commands and other runs, so its keys
// for those pass. `job` is the kind of run, and `forecast` whether its size is known beforehand.
void refuse_idle_settings(const Invocation& invocation, const std::string& job, bool forecast);

// Those for `pqrsa resume`, with their values.
std::map<std::string, std::string> flags_for_jobs(const Given& given);

// Says which of the user's variables for sbatch play no part.
void mention_ignored_variables();

}  // namespace pqrsa
