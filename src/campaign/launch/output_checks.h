// What every command's outputs must be, before it changes anything.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// Throws unless each is a file or stream of its own, which may and can be written.
void check_outputs(const Invocation& invocation);

// The files that the command names as its outputs, or else as its inputs.
std::vector<std::string> files_of(const Invocation& invocation, bool outputs);

}  // namespace pqrsa
