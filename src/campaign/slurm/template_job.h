// What a job of keygen.sbatch or bigmem.sbatch does for its run, before and after its ranks.
#pragma once

#include <filesystem>

#include "base/error.h"
#include "campaign/slurm/process.h"

namespace pqrsa {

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
