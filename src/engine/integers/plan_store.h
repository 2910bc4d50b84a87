// What the job that has the top leaves of its plans for the next. This plan store is for a job that has no
// run, such as one that is only forecast: nothing is on it, and nothing is put there.
#pragma once

#include <cmath>

#include "engine/integers/planner.h"

namespace pqrsa {

// The shape of the private-key operation's trees. A job keeps to the leaves of those before it, so that it
// can use what they have saved, and other jobs can share them.
struct TreeShape {
  u64 leaf_level = 0;
  u64 kept_levels = 0;  // Below the root of the product tree, this many stay. The rest are computed again.
};

class PlanStore {
 public:
  virtual ~PlanStore() = default;

  // Whether a product has tiles or pieces, or has been left for them.
  virtual bool has_begun(const std::string& /*product*/) const { return false; }
  // Tells later jobs not to keep it for the large-memory node.
  virtual void leave_for_tiles(const std::string& /*product*/) const {}

  // The Unix time until which products wait for the large-memory node, or nothing once that has passed. The
  // first question starts the wait.
  virtual std::optional<double> end_of_wait(double /*wait_seconds*/) const { return INFINITY; }

  // The plan that stands if the planner can follow it, or else the planner's own, which is then published.
  // Nothing if the scratch budget has no room for tiles.
  virtual std::optional<TilePlan> settle_plan(const Planner& planner, const Task& /*whole*/,
                                              const ProductSizes& sizes) const {
    const TilePlan plan = planner.tiles(sizes);
    return planner.can_follow(plan, sizes) ? std::optional(plan) : std::nullopt;
  }

  virtual ExchangeHistory history(const std::string& /*product*/) const { return {}; }
  // Tells the user which way a product's tiles go.
  virtual void tell(const Task& /*whole*/, const ProductSizes& /*sizes*/, const TileRoute& /*way*/) const {}

  // Whether an earlier step or job has left this file. Without a run, the answer is `otherwise`.
  virtual bool has(const std::string& /*name*/, bool otherwise) const { return otherwise; }

  // The shape that stands if it is `usable`, or else `own`, and then a kept tree in `folder` may have to go.
  // A job that lacks the top takes any that stands.
  virtual TreeShape settle_shape(TreeShape own, const std::function<bool(TreeShape)>& /*usable*/,
                                 const std::string& /*folder*/) const {
    return own;
  }
};

}  // namespace pqrsa
