// Config files: TOML, with the keys of options.h, and a section for each class of nodes.
#pragma once

#include "campaign/settings/options.h"

namespace pqrsa {

struct Config {
  Given given;
  std::vector<NodeClass> classes;  // In the file's order.
};

// Relative paths are taken from the config's own folder.
Config read_config(const fs::path& path);

}  // namespace pqrsa
