// The plan store of a real run, which is a few files in its work folder.
#pragma once

#include "engine/integers/graph.h"

namespace pqrsa {

// Notes there whether this fleet has the large-memory node, or else reads how much that node holds.
Graph graph_in_run(const fs::path& run_dir, const Fleet& fleet, BigNodePolicy policy,
                   const ScratchPolicy& scratch = {});

// Of the work of a product that does not exist yet, how much its tiles have done.
u64 product_progress(const fs::path& run_dir, const std::string& name, u64 work);

}  // namespace pqrsa
