// `--fingerprint`, by which a command refuses any other key.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

// The value of a flag that takes a fingerprint or a digest, in lower case.
std::string hash_in(const Invocation& invocation, const std::string& flag);

// Throws if the flag is given, and the command's key, file or run is of another key.
void refuse_other_fingerprint(const Invocation& invocation);

}  // namespace pqrsa
