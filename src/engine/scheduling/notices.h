// What all of a run's jobs must heed: that it was stopped, and which nodes are barred. Each is a file that
// holds its reason.
#pragma once

#include <map>
#include <optional>

#include "storage/files/files.h"

namespace pqrsa {

constexpr const char* kBarredFolder = "jobs/barred";
// slurm/class.sbatch writes here why a job ended before the program could say.
constexpr const char* kScriptFailureFile = "jobs/script-failure";

// The first reason stands.
void post_stop(const fs::path& run_dir, const std::string& reason);
void lift_stop(const fs::path& run_dir);
std::optional<std::string> stop_reason(const fs::path& run_dir);

void bar_host(const fs::path& run_dir, const std::string& host, const std::string& reason);
// With the reason for each.
std::map<std::string, std::string> barred_hosts(const fs::path& run_dir);

}  // namespace pqrsa
