// A check of many tasks together cannot tell which was wrong. So when they are done again, each is computed
// twice, once without the vector units, and a node that disagrees with itself is found out.
#pragma once

#include <mutex>

#include "engine/scheduling/job.h"

namespace pqrsa {

// This mark stands for every estimate of the run.
constexpr const char* kDoubleCheckEstimates = "work/doubted";

// An empty file, whose name says all.
void leave_mark(const Store& store, const std::string& mark);

class DoubleCheck {
 public:
  // Calls `compute` once, or twice if the mark exists.
  void watch(const Store& store, const std::string& mark, const std::function<void()>& compute);

  // All that `compute` makes goes through here, with its place, from any thread and in any order.
  ConstLimbs see(ConstLimbs limbs, u64 place = 0);
  // False the first time of two. Throws WrongResult if the second time differs.
  bool may_publish(const std::string& name);

 private:
  std::mutex mutex_;
  std::optional<Digest> seen_, first_;
};

}  // namespace pqrsa
