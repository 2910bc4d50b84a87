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

}  // namespace
}  // namespace pqrsa
