// A `submit --after` whose run cannot be made yet. Its command lies in the campaign's folder of the run that
// it waits for, and the job that sees that run done repeats it.
#pragma once

#include "campaign/slurm/slurm.h"
#include "storage/run/manifest.h"

namespace pqrsa {

constexpr u64 kDeferredFormat = 1;

struct Deferred {
  u64 format = kDeferredFormat;
  std::string job, run, durable;
  std::string after, after_durable;  // The run that it waits for.
  Words results;                     // It and the runs that wait before it, and the files that all will make.
  std::string working_dir;
  Words command;
  std::optional<std::string> error;  // Of the last try.

  // Nothing unless a command waits to be submitted for the run at `dir`.
  static std::optional<Deferred> of(const fs::path& dir);

  // With this process's environment. It is for the holder of the lock of the campaign that it waits for.
  void store() const;
  void discard() const;
  fs::path awaited_folder() const;
};
PQRSA_RECORD(Deferred, format, job, run, durable, after, after_durable, results, working_dir, command, error)

bool has_deferred(const fs::path& campaign_folder);
// Tries all, and throws if any failed. Those stay.
void submit_deferred(const fs::path& campaign_folder);

}  // namespace pqrsa
