// What one rank knows when it opens a job.
#pragma once

#include "engine/scheduling/job.h"
#include "jobs/delivery.h"
#include "storage/run/settings.h"
#include "storage/run/trusted.h"

namespace pqrsa {

struct JobSetup {
  TrustedRun run;
  Settings settings;  // With this rank's threads and memory filled in.
  std::string job_id;
  u64 ranks = 1;

  std::shared_ptr<const File> pipe;  // On rank 0, an input that is partly read.
  // On rank 0, for a repair: the check lists here what it has set aside, and the next job makes only those.
  std::shared_ptr<std::vector<std::string>> lost;

  Replacing replacing() const {
    return settings.force || run.manifest().settings.contains("force") ? Replacing::kForced : Replacing::kOwn;
  }

  // Access to this run's shards, or another's.
  Store store() const { return store_of(run, run.secret()); }
  Store store_of(const RunView& owner, const Secret& seed) const;
};

}  // namespace pqrsa
