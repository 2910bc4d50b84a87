// Config files: TOML, with the keys of options.h.
#pragma once

#include "cli/options.h"

namespace pqrsa {

// A relative seed_file is taken from the config's own folder.
Given read_config(const fs::path& path);

}  // namespace pqrsa
