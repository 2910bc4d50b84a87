// The shape of the private-key operation's trees. Under a scratch budget all jobs on a run must use the same,
// since each shape's files fill the share that the budget gives the trees.
#pragma once

#include <functional>

#include "huge/planner.h"

namespace pqrsa {

struct TreeShape {
  u64 leaf_level = 0;
  bool kept = false;  // Whether the product tree is stored, instead of being computed again.
};

// The shape that the run has if it is `usable`, and otherwise `own`. Throws if other jobs are at work on one
// that is not.
TreeShape agree_on_shape(const Planner& planner, TreeShape own, const std::function<bool(TreeShape)>& usable);

}  // namespace pqrsa
