// The job script of one class of nodes, from slurm/class.sbatch. Whatever the user wrote stays text in it.
#pragma once

#include "campaign/slurm/cluster_config.h"
#include "campaign/slurm/slurm.h"
#include "storage/files/files.h"

namespace pqrsa {

// As one word of a shell command.
std::string shell_word(const std::string& text);
std::string shell_line(const Words& words);

// A file of slurm/, from where this program is installed or was built.
std::string slurm_template(const std::string& name);

// `folder` is the campaign's, and `arguments` follow `pqrsa resume`.
std::string job_script(const Cluster& cluster, const NodeClass& nodes, const fs::path& folder,
                       const fs::path& binary, const Words& arguments);

}  // namespace pqrsa
