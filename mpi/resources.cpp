#include "mpi/resources.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <mpi.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "base/machine.h"
#include "base/units.h"
#include "mpi/transport.h"

namespace pqrsa {
namespace {

// Open MPI can join srun's tasks only through PMIx. The others may also find them by Slurm's own variables.
#if defined(OPEN_MPI)
constexpr bool kNeedsPmix = true;
constexpr const char* kSrunHint = "launch with `srun --mpi=pmix`, or with mpirun";
#elif defined(CRAY_MPICH_VERSION)
constexpr bool kNeedsPmix = false;
constexpr const char* kSrunHint = "launch with `srun --mpi=cray_shasta`";
#else
constexpr bool kNeedsPmix = false;
constexpr const char* kSrunHint =
    "launch with mpirun, or with `srun --mpi=pmi2`; Intel MPI then needs I_MPI_PMI_LIBRARY to name Slurm's "
    "libpmi2.so";
#endif

u64 number_in(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 10); }

// Open MPI's, or Intel's and MPICH's. Its helpers may be srun's tasks, and pass those variables on.
bool is_under_mpirun() { return environment("OMPI_COMM_WORLD_SIZE") || environment("MPI_LOCALNRANKS"); }

// Only the task of `srun --pty` has a terminal. A step that is launched from there has the variable, and
// none.
bool is_typed_in_sruns_shell() {
  if (!environment("SLURM_PTY_PORT") || getsid(0) == getpid()) return false;
  const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return terminal >= 0 && close(terminal) == 0;
}

std::string command_line_of(const std::string& process) {
  std::ifstream file("/proc/" + process + "/cmdline");
  return {std::istreambuf_iterator<char>(file), {}};
}

// Slurm runs a copy of the script by this name, as a child of "slurmstepd: [JOB.batch]". The first goes if
// the script ends in exec, and a site may hide the second.
bool is_in_batch_script() {
  const std::optional<std::string> task = environment("SLURM_TASK_PID");
  if (!task) return false;
  return command_line_of(*task).find("/slurm_script") != std::string::npos ||
         command_line_of(proc_field(("/proc/" + *task + "/status").c_str(), "PPid")).find(".batch]") !=
             std::string::npos;
}

bool has_only_inherited_its_step() {
  static const bool inherited = !is_under_mpirun() && (is_typed_in_sruns_shell() || is_in_batch_script());
  return inherited;
}

u64 slurm_number(const char* name) {
  return std::strtoull(environment(name).value_or("").c_str(), nullptr, 10);
}

u64 default_threads() {
  const u64 share = std::max<u64>(1, online_cpus() / ranks_on_this_node());
  const u64 per_task = slurm_number("SLURM_CPUS_PER_TASK");
  const u64 granted =
      per_task != 0 ? per_task : ceil_div(slurm_number("SLURM_CPUS_ON_NODE"), ranks_on_this_node());
  return std::min(allowed_cpus(), granted != 0 ? granted : share);
}

}  // namespace

u64 sruns_tasks() {
  if (is_under_mpirun() || has_only_inherited_its_step()) return 1;
  return number_in(environment("SLURM_STEP_NUM_TASKS").value_or("1"));
}

u64 pmis_ranks() {
  return has_only_inherited_its_step() ? 1 : number_in(environment("PMI_SIZE").value_or("1"));
}

std::optional<u64> launched_rank() {
  // Open MPI's mpirun; PMIx; PMI, as Intel's and MPICH's mpirun have it; Cray's launchers and Slurm plugin.
  std::vector names{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID"};
  if (!kNeedsPmix) names.insert(names.end(), {"PALS_RANKID", "ALPS_APP_PE"});
  if (!kNeedsPmix && sruns_tasks() > 1) names.push_back("SLURM_PROCID");
  if (environment("MPI_LOCALNRANKS")) names = {"PMI_RANK", "PMI_ID"};
  for (const char* name : names) {
    if (const auto rank = environment(name); rank && !has_only_inherited_its_step()) return number_in(*rank);
  }
  return std::nullopt;
}

bool is_launched_with_others() {
  if (!launched_rank()) return false;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto size = environment(name)) return *size != "1";
  }
  const bool by_srun = environment("PMIX_NAMESPACE").value_or("").starts_with("slurm.");
  return !by_srun || sruns_tasks() > 1 || environment("SLURM_HET_SIZE");
}

const char* srun_hint() { return kSrunHint; }

u64 wanted_threads(const Settings& settings) {
  return settings.threads != 0 ? settings.threads : default_threads();
}

bool on_big_node(const Settings& settings) {
  return settings.as_big_node || (!settings.big_node.empty() && same_host(settings.big_node, host_name()));
}

u64 granted_memory_bytes() {
  const u64 per_node = slurm_number("SLURM_MEM_PER_NODE");
  const u64 granted =
      kMiB *
      (per_node != 0 ? per_node : slurm_number("SLURM_MEM_PER_CPU") * slurm_number("SLURM_CPUS_ON_NODE"));
  return granted != 0 ? std::min(granted, memory_limit_bytes()) : memory_limit_bytes();
}

Settings with_resources(Settings settings) {
  settings.mpi_bytes = mpi_resident_bytes();
  const bool named_threads = settings.threads != 0;
  settings.threads = wanted_threads(settings);
  if (on_big_node(settings) && settings.big_memory_bytes != 0)
    settings.memory_bytes = settings.big_memory_bytes;
  if (settings.memory_bytes == 0) {
    // Libraries and stacks take address space that they never touch. Where even the least budget has no room,
    // the allocation that fails will name the limit.
    settings.memory_bytes =
        std::min(granted_memory_bytes() / 5 * 4 / ranks_on_this_node(),
                 std::max(address_space_bytes() / 2, settings.memory().least_bytes_for(0)));
  }
  const RankMemory memory = settings.memory();
  const u64 least_bytes = memory.least_bytes_for(0);
  // Below the least, fewer threads would not keep the process within it either.
  if (memory.task_bytes() == 0 ||
      (named_threads && memory.bytes < least_bytes && memory.threads() < settings.threads)) {
    throw Error(Status::kUsage,
                fmt::format("a rank cannot keep within {} of memory", format_size(memory.bytes)),
                fmt::format("give --memory {}MiB or more", least_bytes / kMiB));
  }
  settings.wanted_threads = memory.wanted_threads;
  settings.threads = memory.threads();
  return settings;
}

u64 local_share_bytes(const LocalDisk& disk, const Settings& settings) {
  const u64 usable = disk.free_bytes / 10 * 9;
  return (settings.local_bytes != 0 ? std::min(usable, settings.local_bytes) : usable) / ranks_on_this_node();
}

void say_if_short_of_memory(const Settings& settings) {
  const RankMemory memory = settings.memory();
  if (settings.threads == memory.wanted_threads || memory.bytes < memory.least_bytes_for(0)) return;
  say(fmt::format("using {} of {} threads, to keep within {} of memory; all of them need --memory {}MiB",
                  settings.threads, memory.wanted_threads, format_size(memory.bytes),
                  memory.least_bytes_for_all_threads() / kMiB));
}

std::optional<Error> binding_problem(const Settings& given) {
  const bool under_mpirun = environment("OMPI_COMM_WORLD_SIZE") && !environment("SLURM_JOB_ID");
  const u64 offered =
      under_mpirun ? online_cpus() / ranks_on_this_node() : slurm_number("SLURM_CPUS_PER_TASK");
  const u64 wanted = given.threads != 0 ? given.threads : offered;
  if (wanted <= allowed_cpus() || allowed_cpus() == online_cpus()) return std::nullopt;
  return Error(Status::kUsage,
               fmt::format("a rank that could use {} threads is bound to {} CPU{}", wanted, allowed_cpus(),
                           allowed_cpus() == 1 ? "" : "s"),
               "give mpirun `--bind-to none`, or srun `--cpus-per-task`");
}

}  // namespace pqrsa
