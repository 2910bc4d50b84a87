// The options that a user adds to those that pqrsa gives sbatch.
#pragma once

#include <optional>

#include "base/types.h"
#include "campaign/slurm/slurm.h"

namespace pqrsa {

struct SbatchOption {
  std::string name;   // The long one, without its dashes.
  std::string value;  // Empty for a switch.
};
using SbatchOptions = std::vector<SbatchOption>;

// Takes --name=value, --name value and -n value, each as one word or two. Throws on anything else.
SbatchOptions parse_sbatch_options(const Words& words);
// Throws on an option that would break the chain of jobs, or that pqrsa must know by a key of its own.
void refuse_reserved(const SbatchOptions& options);

// Those of `over`, after those of `under` that they neither repeat nor exclude. The types of mail add up.
SbatchOptions overlay(const SbatchOptions& over, SbatchOptions under);
// Empty if it is not there.
std::string value_of(const SbatchOptions& options, const std::string& name);

// A size in sbatch's own notation: megabytes, or a whole number of K, M, G or T, rounded up to megabytes.
std::optional<u64> sbatch_bytes(const std::string& text);

}  // namespace pqrsa
