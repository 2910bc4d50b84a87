// What this process can learn about the node that it runs on.
#pragma once

#include <optional>
#include <string>

#include "base/types.h"

namespace pqrsa {

std::optional<std::string> environment(const char* name);

// The value of the first "name: value" line in a file of /proc.
std::string proc_field(const char* file, const std::string& name);

// PQRSA_HOST, else Slurm's name for the node, else the host name.
std::string host_name();

// True if two names are equal up to their first dots.
bool same_host(const std::string& a, const std::string& b);

// Slurm's job ID, a dot, and how often the job was requeued. Empty outside Slurm.
std::string slurm_attempt();
std::string cpu_name();

// The CPUs that this process may run on, and those of the whole node.
u64 allowed_cpus();
u64 online_cpus();

// The node's RAM, or the tightest cgroup limit above this process if that is less.
u64 memory_limit_bytes();
// What `ulimit -v` or `ulimit -d` allows this process to map. UINT64_MAX if neither is set.
u64 address_space_bytes();

u64 resident_bytes();

// The most resident memory since the process began or the last reset. A reset also hides the earlier peak
// from tools such as time(1), so jobs never do one.
u64 peak_resident_bytes();
void reset_peak_resident();

// The peak over one task, without what only earlier tasks needed. It is exact if the task sets a new peak for
// the process, and otherwise the largest sample, one of which is taken at the end, while the task's buffers
// are still kept. Safe from any thread.
void begin_task_peak();
void sample_task_peak();
u64 task_peak_bytes();

// Names this boot and process-ID namespace: a process ID means the same wherever this is equal.
std::string process_namespace();

}  // namespace pqrsa
