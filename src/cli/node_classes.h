// The keys of a config's [nodes.NAME] sections.
#pragma once

#include <functional>
#include <span>

#include "campaign/slurm/description.h"
#include "cli/values.h"

namespace pqrsa {

struct ClassKey {
  std::string name;
  void (*apply)(NodeClass&, Text);
};

std::span<const ClassKey> all_class_keys();
// It becomes part of the names of jobs and files.
std::string class_name(Text text);

}  // namespace pqrsa
