// What a Slurm job does for its run, before and after its ranks.
#pragma once

#include <filesystem>

#include "base/error.h"
#include "campaign/slurm/slurm.h"
#include "storage/files/files.h"

namespace pqrsa {

// What a submitted job does for its campaign, before and after its ranks run.
//
// Either call may requeue the job, if that is the only way left to go on. Either throws if the job can have
// no successor, or the campaign has given up. That fails the job, so that Slurm sends its mail.

// Returns the flags for this job, or throws with Status::kStopped if it should not run.
Words begin_job(const fs::path& folder, const std::string& place);

// `cancelled` says whether the job's shell got SIGTERM.
void end_job(const fs::path& folder, const std::string& place, Status ranks, bool cancelled);

// What a job of keygen.sbatch or bigmem.sbatch does for its run, before and after its ranks.

struct TemplateJob {
  std::filesystem::path run, templates;  // The second is the folder of the installed ones.
  bool big = false;                      // Whether it is of bigmem.sbatch.
  Words arguments;                       // Of the template, which are those of `pqrsa keygen`.
};

// Returns the arguments for this job's ranks, or throws with Status::kStopped if it should not run.
Words begin_template_job(const TemplateJob& job);

// `warned` and `cancelled` say whether the job's shell got SIGUSR1 and SIGTERM. Returns or throws the job's
// own exit status.
Status end_template_job(const TemplateJob& job, Status ranks, bool warned, bool cancelled);

}  // namespace pqrsa
