#include "base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>

#include "base/buffer.h"

namespace pqrsa {
namespace {

namespace fs = std::filesystem;

std::atomic<u64> peak_before_task{0}, largest_sample{0};

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

u64 tightest_limit(const fs::path& mount, fs::path group, const char* file) {
  u64 tightest = UINT64_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    u64 limit = 0;
    if (std::ifstream(mount / group / file) >> limit) tightest = std::min(tightest, limit);
    if (group.empty()) return tightest;
  }
}

using CpuSet = std::array<cpu_set_t, 8>;

Cpus allowed_cpu_list() {
  CpuSet set{};
  sched_getaffinity(0, sizeof(set), set.data());
  Cpus cpus;
  for (u64 cpu = 0; cpu < 8 * sizeof(set); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(set), set.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::string cpu_folder(u64 cpu) { return "/sys/devices/system/cpu/cpu" + std::to_string(cpu); }

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string host_name() {
  return environment("PQRSA_HOST").value_or(environment("SLURMD_NODENAME").value_or(system_names().nodename));
}

bool same_host(const std::string& a, const std::string& b) {
  return a.substr(0, a.find('.')) == b.substr(0, b.find('.'));
}

std::string slurm_attempt() {
  const std::optional<std::string> id = environment("SLURM_JOB_ID");
  return id ? *id + "." + environment("SLURM_RESTART_COUNT").value_or("0") : "";
}

std::string cpu_name() {
  const auto field = [](const char* name) { return proc_field("/proc/cpuinfo", name); };
  if (field("model name").empty()) return std::string(system_names().machine) + " " + field("CPU part");
  return field("model name") + " (family " + field("cpu family") + ", model " + field("model") + ")";
}

u64 allowed_cpus() {
  std::array<cpu_set_t, 8> set{};
  if (sched_getaffinity(0, sizeof(set), set.data()) != 0) return online_cpus();
  return CPU_COUNT_S(sizeof(set), set.data());
}

u64 online_cpus() { return std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)); }

u64 memory_limit_bytes() {
  u64 limit = static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * static_cast<u64>(sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      limit = std::min(limit, tightest_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      limit = std::min(limit, tightest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

u64 address_space_bytes() {
  rlimit all{}, data{};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  return std::min<u64>(all.rlim_cur, data.rlim_cur);
}

u64 resident_bytes() {
  u64 size_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> size_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

u64 peak_resident_bytes() {
  return std::strtoull(proc_field("/proc/self/status", "VmHWM").c_str(), nullptr, 10) * kKiB;
}

void reset_peak_resident() { std::ofstream("/proc/self/clear_refs") << "5"; }

void begin_task_peak() {
  peak_before_task = peak_resident_bytes();
  largest_sample = 0;
}

void sample_task_peak() { largest_sample = std::max(largest_sample.load(), resident_bytes()); }

u64 task_peak_bytes() {
  sample_task_peak();
  const u64 peak = peak_resident_bytes();
  const u64 most = peak > peak_before_task ? peak : largest_sample.load();
  return most - std::min(most, unneeded_memory_bytes());
}

std::string process_namespace() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  return boot + " " + fs::read_symlink("/proc/self/ns/pid", ignored).string();
}

std::string proc_field(const char* file, const std::string& name) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    const u64 colon = line.find(':');
    if (colon == std::string::npos || line.substr(0, line.find_last_not_of(" \t:", colon) + 1) != name)
      continue;
    return line.substr(std::min(line.size(), line.find_first_not_of(" \t", colon + 1)));
  }
  return {};
}

u64 allowed_cores() {
  std::set<std::string> cores;
  for (const u64 cpu : allowed_cpu_list()) {
    std::string siblings = std::to_string(cpu);
    std::ifstream(cpu_folder(cpu) + "/topology/thread_siblings_list") >> siblings;
    cores.insert(siblings);
  }
  return cores.empty() ? online_cpus() : cores.size();
}

Cpus own_domains(const std::vector<Cpus>& domains, u64 rank, u64 ranks, u64 threads) {
  Cpus all, own;
  for (const Cpus& domain : domains) all.insert(all.end(), domain.begin(), domain.end());
  u64 first = 0;
  for (const Cpus& domain : domains) {
    if (first * ranks < (rank + 1) * all.size() && (first + domain.size()) * ranks > rank * all.size())
      own.insert(own.end(), domain.begin(), domain.end());
    first += domain.size();
  }
  return threads * ranks <= all.size() ? own : all;
}

void keep_to_own_domains(u64 rank, u64 ranks, u64 threads) {
  if (ranks == 1) return;
  std::error_code ignored;
  std::map<std::string, Cpus> by_name;
  for (const u64 cpu : allowed_cpu_list()) {
    for (const auto& entry : std::filesystem::directory_iterator(cpu_folder(cpu), ignored)) {
      if (const std::string name = entry.path().filename(); name.starts_with("node"))
        by_name[name].push_back(cpu);
    }
  }
  if (by_name.size() < 2) return;
  std::vector<Cpus> domains;
  domains.reserve(by_name.size());
  for (const auto& [name, cpus] : by_name) domains.push_back(cpus);
  CpuSet set{};
  for (const u64 cpu : own_domains(domains, rank, ranks, threads)) CPU_SET_S(cpu, sizeof(set), set.data());
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored))
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof(set), set.data());
}

u64 numa_domain() {
  unsigned domain = 0;
  syscall(SYS_getcpu, nullptr, &domain, nullptr);
  return pretended_numa_domain.value_or(domain);
}

}  // namespace pqrsa
