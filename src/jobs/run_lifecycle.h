// The part of a run's life that depends on its kind, on rank 0: from taking it to the end of a job.
#pragma once

#include "engine/scheduling/job_status.h"
#include "jobs/job_setup.h"
#include "storage/run/trusted.h"
#include "storage/run/upgrade.h"

namespace pqrsa {

// Makes the run, unless another job has just made one there. Returns whether it did.
bool create_run(const fs::path& dir, const Manifest& manifest, const Settings& settings = {});

// Authenticates the run, or adopts it, and closes it to other users. `restated` are those of the command's
// `settings` that a run remembers.
TrustedRun trust_run(const RunView& run, const Settings& settings, StoredSettings restated,
                     Adoption adoption);

struct PreparedRun {
  TrustedRun run;
  Lifetime lifetime = Lifetime::kKept;
  bool was_finished = run.finished();
  std::shared_ptr<const File> pipe;
  std::shared_ptr<std::vector<std::string>> lost;  // As in JobSetup.
  // A job that the same ranks do next, if this one is done.
  std::function<std::optional<PreparedRun>()> then;
};

// For `resume`.
PreparedRun resumed(const TrustedRun& run);

// For a run other than a key's. Throws if its inputs have changed, or it is finished and its output is gone
// or changed.
bool is_finished(const PreparedRun& prepared);

// Readies the run and this process for a job. Nothing if the run is finished.
std::optional<Job> start_job(const PreparedRun& prepared, const JobSetup& setup);

// Removes the temporary runs that kills have left in TMPDIR, with their unfinished outputs.
void remove_dead_temporary_runs();

// Tidies up after the job, and completes the message for one that was stopped.
void wrap_up(const PreparedRun& prepared, Ending& ending);

}  // namespace pqrsa
