// Names a path that cannot be used before any work begins, whether a flag, a config or the environment gave
// it.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// It need not exist. `origin` says where it came from.
void check_path(const std::string& origin, const std::string& path, PathKind kind);

// Of a job, only rank 0 calls it, since other nodes need not see every path.
void check_paths(const Invocation& invocation, bool is_job);

}  // namespace pqrsa
