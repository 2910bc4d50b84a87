// Integers that a run does not store: those in flat files, and keystreams. Only a head with the residue is
// stored.
#pragma once

#include "engine/integers/stored.h"

namespace pqrsa {

// The length of the number in a file: all but the zero bytes at its end.
u64 significant_bytes(const File& file);

Stored from_source(const std::string& name, const std::string& stage, const Source& source, u64 range_limbs);

void add_source_operations(Operations& operations, const TaskEnvironment& env);

}  // namespace pqrsa
