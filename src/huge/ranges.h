// A pass over an integer that workers share by ranges. Each range leaves a receipt, and a last task folds
// them.
#pragma once

#include "huge/stored.h"

namespace pqrsa {

// `fold` has the name, operation, arguments and stage. A range's operation is that one's with "_range" added,
// and it also gets "first" and "count", in limbs. `spent` goes when the fold exists.
Node over_ranges(Task fold, u64 limbs, u64 range_limbs, const Nodes& inputs = {}, const Nodes& spent = {});

// For the fold's own task.
u64 range_count(const Task& fold);
std::string receipt_name(const std::string& fold, u64 range);

// How many limbs such a pass has been through.
u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs);

}  // namespace pqrsa
