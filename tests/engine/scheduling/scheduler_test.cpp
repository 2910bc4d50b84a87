#include "engine/scheduling/scheduler.h"

#include <gtest/gtest.h>

#include "campaign/forecast/simulated_store.h"

namespace pqrsa {
namespace {

// An earlier job made "user", spent "leaf" for it, and died with "parent". This one makes both again.
TEST(Scheduler, ANodeThatIsMadeAgainIsNotSpentByItsOldUser) {
  const Node leaf = task_node({.name = "leaf"});
  const Node parent = task_node({.name = "parent"}, {leaf});
  MemoryCatalog catalog;
  catalog.add("user");
  ShardTable shards(catalog, 0, {});
  Scheduler scheduler(shards, nullptr, 0);
  scheduler.replan(group_node("goal", {parent, task_node({.name = "user"}, {}, {leaf})}), UINT64_MAX, true);

  ASSERT_EQ(scheduler.take([](const Task&) { return true; }).value_or(Task()).name, "leaf");
  catalog.add("leaf");
  scheduler.complete("leaf");
  scheduler.take([](const Task&) { return false; });
  ASSERT_TRUE(scheduler.walked());
  shards.advance_time(1);
  EXPECT_TRUE(catalog.has("leaf"));
}

TEST(Scheduler, APassEntersTheFrontierOnlyWhenItCanBegin) {
  constexpr u64 kTasks = 1000;
  const Node before = task_node({.name = "before"});
  const Nodes pass =
      Nodes::alike(kTasks, [&](u64 i) { return task_node({.name = std::to_string(i)}, {before}); });
  MemoryCatalog catalog;
  ShardTable shards(catalog, 0, {});
  Scheduler scheduler(shards, nullptr, 0);
  scheduler.replan(group_node("goal", pass), UINT64_MAX, true);
  const auto take = [&] { return scheduler.take([](const Task&) { return true; }).value_or(Task()).name; };

  ASSERT_EQ(take(), "before");
  ASSERT_EQ(take(), "");
  EXPECT_EQ(scheduler.frontier_size(), 3U);
  catalog.add("before");
  scheduler.complete("before");
  for (u64 i = 0; i < kTasks; ++i) ASSERT_EQ(take(), std::to_string(i));
  for (u64 i = 0; i < kTasks; ++i) scheduler.complete(std::to_string(i));
  take();
  EXPECT_TRUE(scheduler.done());
}

}  // namespace
}  // namespace pqrsa
