// How a job works, as opposed to what it computes. None of these changes a result.
#pragma once

#include <algorithm>
#include <optional>

#include "base/types.h"
#include "storage/files/files.h"

namespace pqrsa {

// How a rank's --memory is shared out: to the program, to its threads, and to the arrays of a task.

struct RankMemory {
  u64 bytes = 0;
  u64 wanted_threads = 1;
  u64 mpi_bytes = 0;    // What MPI takes.
  u64 block_bytes = 0;  // Of shards.

  // Those that there is room for.
  u64 threads() const;
  // What is left for arrays. Zero if the budget is refused.
  u64 task_bytes() const;
  // The least budget, in whole MiB, that leaves that much.
  u64 least_bytes_for(u64 array_bytes) const;
  u64 least_bytes_for_all_threads() const;
};

// For a rank whose threads are not known: a budget that leaves that much however many it has.
u64 ample_rank_bytes(u64 array_bytes);

// The settings.

// Zero, or an empty string, stands for "choose for me" or "none". docs/config.md describes each.
struct Settings {
  // Of one job.
  u64 threads = 0;
  u64 wanted_threads = 0;  // Before they were fitted to the memory.
  u64 memory_bytes = 0;
  u64 mpi_bytes = 0;  // What MPI takes of that.
  std::string kernel = "auto";
  std::string big_node;
  bool as_big_node = false;
  double max_seconds = 0;
  fs::path seed_file;
  bool force = false;
  bool init_only = false;
  bool primes_only = false;
  bool unattended = false;
  std::string node_class;
  fs::path durable_dir, from_run;
  fs::path local_dir;
  u64 local_bytes = 0;
  bool for_other_nodes = false;  // The command only prepares the run, so its own memory means nothing.
  bool has_peers = false;        // It may have several ranks.

  // Remembered by the run, as defaults for later jobs.
  u64 big_memory_bytes = 0;
  u64 big_levels = 0;
  double big_wait_seconds = 86400;
  double task_seconds = 1800;
  double checkpoint_seconds = 600;
  std::optional<double> visibility_seconds;
  double straggler_seconds = 30;
  double stop_grace_seconds = 20;
  std::optional<double> lease_seconds;
  double hang_seconds = 600;
  double idle_seconds = 120;
  u64 scratch_bytes = 0;
  std::string exchange = "auto";
  u64 batch_parts = 1;
  u64 recheck_every = 1000;
  std::optional<bool> seal;  // By default, where the job has secrets.
  u64 block_bytes = 256 * kKiB;

  // Fixed when the run is created.
  u64 batch_primes = 0;
  u64 stored_level = 0;
  u64 segment_bytes = kGiB;

  RankMemory memory() const {
    return {memory_bytes, std::max(threads, wanted_threads), mpi_bytes, block_bytes};
  }

  // Whether this job, or those that it prepares the run for, may keep tiles off the shared filesystem.
  bool may_exchange() const {
    return exchange == "mpi" || (exchange == "auto" && (has_peers || init_only || unattended));
  }

  double visibility_in(const fs::path& run_dir) const { return stale_seconds(run_dir, visibility_seconds); }

  double lease_in(const fs::path& run_dir) const {
    constexpr double kLeastSeconds = 30;
    return lease_seconds.value_or(kLeastSeconds + visibility_in(run_dir));
  }
};

}  // namespace pqrsa
