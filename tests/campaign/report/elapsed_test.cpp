#include "campaign/report/elapsed.h"

#include <gtest/gtest.h>

namespace pqrsa {
namespace {

TEST(Elapsed, SharesEachMomentByThreadsAndLeavesOutTheQueue) {
  const std::vector<CoreSpan> tasks{{100, 110, 1}, {104, 108, 3}, {500, 502, 2}};
  const Elapsed elapsed(tasks, {{99, 111, 4}, {105, 112, 4}, {499, 503, 2}});
  EXPECT_DOUBLE_EQ(elapsed.share_of(tasks[0]).seconds, 4 + 4 / 4.0 + 2);
  EXPECT_DOUBLE_EQ(elapsed.share_of(tasks[1]).seconds, 4 * 3 / 4.0);
  EXPECT_DOUBLE_EQ(elapsed.share_of(tasks[1]).held_core_seconds, (1 * 4 + 3 * 8) * 3 / 4.0);
  EXPECT_DOUBLE_EQ(elapsed.share_of(tasks[2]).seconds, 2);
  EXPECT_DOUBLE_EQ(elapsed.job_seconds(), 13 + 4);
}

}  // namespace
}  // namespace pqrsa
