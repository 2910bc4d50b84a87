// Passes that go once through an integer: to take it in, compare it, hash it or write it out.
#pragma once

#include "engine/integers/graph.h"
#include "engine/integers/stored.h"
#include "storage/formats/flat_file.h"

namespace pqrsa {

// Integers that a run does not store: those in flat files, and keystreams. Only a head with the residue is
// stored.

// The length of the number in a file: all but the zero bytes at its end.
u64 significant_bytes(const File& file);

Stored from_source(const std::string& name, const std::string& stage, const Source& source, u64 range_limbs);

void add_source_operations(Operations& operations, const TaskEnvironment& env);

// Passes that read a stored integer.

// The sign of a - b, which compared() then reads. It deletes neither. Only equal ones are read whole.
Node comparison(const Graph& graph, const std::string& name, const Stored& a, const Stored& b,
                bool expects_equal = false);
int compared(const Store& store, const std::string& name);

// The hash tree of x as `bytes` bytes, which hashed() then reads. It is as secret as x.
Node hashing(const Graph& graph, const std::string& name, const Stored& x, u64 bytes, const HashTree& tree,
             const std::string& context);
Secret hashed(const Store& store, const std::string& name);

// x as `bytes` bytes, from `offset` on, in a part file beside `out`, which is then read back. The source of
// the head `name` is that file.
Node writing(const Graph& graph, const std::string& name, const Stored& x, const fs::path& out, u64 offset,
             u64 bytes);

void add_scan_operations(Operations& operations, const TaskEnvironment& env);

}  // namespace pqrsa
