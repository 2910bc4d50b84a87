// The node that this process runs on, and where on it.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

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

// Where a rank's threads run: on which cores, and in which NUMA domains.

// The cores of the CPUs that this process may run on. A core may have several, which are its hardware
// threads.
u64 allowed_cores();

// The CPUs of the domains that a rank's equal share of all the CPUs touches. All of them if they are too few
// for the threads of all the ranks, as when a launcher has bound each rank already.
using Cpus = std::vector<u64>;
Cpus own_domains(const std::vector<Cpus>& domains, u64 rank, u64 ranks, u64 threads);
// Binds the process to those, so that the memory that it touches lies there too. Ranks count within the node.
void keep_to_own_domains(u64 rank, u64 ranks, u64 threads);

// The domain in which the calling thread is running now. Threads are not bound, but seldom leave one.
u64 numa_domain();
inline thread_local std::optional<u64> pretended_numa_domain;  // For tests.

// A copy for each domain of a value that is read often. A thread of that domain makes it, which puts it in
// that domain's memory.
template <class Value>
class PerDomain {
 public:
  explicit PerDomain(Value value) : original_(std::move(value)) {}

  const Value& local() const {
    Copy& copy = copies_[numa_domain() % copies_.size()];
    std::call_once(copy.made, [&] { copy.value.emplace(original_); });
    return *copy.value;
  }

 private:
  struct Copy {
    std::once_flag made;
    std::optional<Value> value;
  };

  Value original_;
  mutable std::array<Copy, 64> copies_;
};

}  // namespace pqrsa
