// What the paths of a command must be, before it changes anything.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// Names a path that cannot be used before any work begins, whether a flag, a config or the environment gave
// it.

// It need not exist. `origin` says where it came from.
void check_path(const std::string& origin, const std::string& path, PathKind kind);

// Of a job, only rank 0 calls it, since other nodes need not see every path.
void check_paths(const Invocation& invocation, bool is_job);

// What every command's outputs must be, before it changes anything.

// Throws unless each is a file or stream of its own, which may and can be written.
void check_outputs(const Invocation& invocation);

// The files that the command names as its outputs, or else as its inputs.
std::vector<std::string> files_of(const Invocation& invocation, bool outputs);

}  // namespace pqrsa
