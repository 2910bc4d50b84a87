#include <gtest/gtest.h>

#include "base/machine.h"
#include "base/threads.h"

namespace pqrsa {
namespace {

TEST(IdealCores, ItemsGoInTurnToTheFirstFreeCore) {
  EXPECT_EQ(makespan({1, 1, 1, 1, 1}, 4), 2);
  EXPECT_EQ(makespan({1, 1, 5}, 2), 6);
  EXPECT_EQ(makespan({5, 1, 1}, 2), 5);
}

TEST(IdealCores, LoopsAreCutAsForThatManyThreads) {
  set_thread_count(1);
  u64 parts = 0;
  const IdealTimes times =
      IdealTimes::of(128, {1}, [&] { parallel_ranges(1000, [&](u64, u64) { ++parts; }); });
  EXPECT_EQ(parts, 128);
  EXPECT_EQ(times.loops, 1);
  EXPECT_NEAR(times.seconds[0], times.work_seconds, 1e-9);
}

TEST(Topology, ARankKeepsToTheDomainsOfItsShare) {
  const std::vector<Cpus> domains{{0, 2}, {1, 3}, {4, 6}, {5, 7}};
  EXPECT_EQ(own_domains(domains, 1, 2, 4), (Cpus{4, 6, 5, 7}));
  EXPECT_EQ(own_domains(domains, 1, 4, 2), (Cpus{1, 3}));
  EXPECT_EQ(own_domains(domains, 5, 8, 1), (Cpus{4, 6}));
  EXPECT_EQ(own_domains(domains, 0, 3, 2), (Cpus{0, 2, 1, 3}));
  EXPECT_EQ(own_domains(domains, 1, 2, 8).size(), 8);
}

}  // namespace
}  // namespace pqrsa
