// A pass over an integer that workers share by ranges. Each range leaves a receipt, and a last task folds
// them.
#pragma once

#include "engine/integers/stored.h"

namespace pqrsa {

// One task's part in such a pass: a range of limbs, or else the fold of that many ranges.
struct RangeTask {
  u64 ranges = 0, first = 0, count = 0;

  bool is_fold() const { return count == 0; }
};
PQRSA_RECORD(RangeTask, ranges, first, count)

Node over_range_tasks(const Task& model, const std::function<Task(const Task&, const RangeTask&)>& doing,
                      u64 limbs, u64 range_limbs, const Nodes& inputs);

// `fold` has the name and stage. Each task does `step`, with its own `share`.
template <class Step>
Node over_ranges(const Task& fold, const Step& step, u64 limbs, u64 range_limbs, const Nodes& inputs = {}) {
  const auto doing = [step](const Task& task, const RangeTask& share) {
    Step own = step;
    own.share = share;
    return task.doing(own);
  };
  return over_range_tasks(fold, doing, limbs, range_limbs, inputs);
}

std::string receipts_of(const std::string& fold);  // Their folder.
std::string receipt_name(const std::string& fold, u64 range);

// How many limbs such a pass has been through.
u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs);

}  // namespace pqrsa
