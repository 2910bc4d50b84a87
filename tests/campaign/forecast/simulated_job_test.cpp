// The simulator's queues and limits, on graphs whose times can be worked out by hand.
#include "campaign/forecast/simulated_job.h"

#include <gtest/gtest.h>

namespace pqrsa {
namespace {

constexpr u64 kLimbs = 1000, kBytes = kLimbs * kLimbBytes;

// Each task computes for one second.
double seconds_for(SimulatedRun& run, const Node& goal, const Fleet& fleet, const Links& links = {}) {
  Job job;
  job.survey = [] { return std::vector<StageProgress>(); };
  job.goal = [&](const Fleet&) { return goal; };
  job.shares = [](const Fleet&, bool) { return StoreShares{.memory = 1}; };
  SimulatedJob simulated(run, job, {fleet, links, [](const Task&, u64) { return TaskTime{1}; }}, {});
  const Ending ending = simulated.run().value();
  if (ending.status != Status::kDone) throw simulation_failed(ending.message);
  return simulated.now();
}

Node writers(u64 count) {
  return group_node("all", Nodes(count, [](u64 i) {
                      return task_node({.name = std::to_string(i), .cost = {.written_limbs = kLimbs}});
                    }));
}

// The second task needs that much memory, and reads what the first has left on its rank.
Node holder_and_reader(u64 memory_bytes) {
  return task_node(
      {.name = "b", .memory_bytes = memory_bytes, .cost = {.read_limbs = kLimbs}, .operands = {"a"}},
      {task_node({.name = "a", .cost = {.written_limbs = kLimbs}, .may_hold = true})});
}

TEST(SimulatedJob, NodesShareTheFilesystem) {
  const Fleet two{{.host = "a"}, {.host = "b"}};
  SimulatedRun shared, apart;
  EXPECT_DOUBLE_EQ(seconds_for(shared, writers(2), two, {.filesystem = kBytes}), 3);
  EXPECT_DOUBLE_EQ(seconds_for(apart, writers(2), two, {.node_filesystem = kBytes}), 2);
  const Waits& waits = shared.stages.at(0).waits;
  EXPECT_DOUBLE_EQ(waits.arithmetic, 1);
  EXPECT_DOUBLE_EQ(waits.filesystem, 1.5);
  EXPECT_DOUBLE_EQ(waits.idle, 0.5);
}

TEST(SimulatedJob, AHeldIntegerGoesToTheDiskOnlyIfATaskNeedsItsRoom) {
  const Fleet one{{.memory_bytes = 3 * kBytes, .local_bytes = kGiB}};
  SimulatedRun roomy, tight;
  EXPECT_DOUBLE_EQ(seconds_for(roomy, holder_and_reader(kBytes), one, {.local = kBytes}), 2);
  EXPECT_DOUBLE_EQ(seconds_for(tight, holder_and_reader(3 * kBytes), one, {.local = kBytes}), 4);
  EXPECT_EQ(tight.most_local_bytes, kBytes);
  EXPECT_EQ(tight.catalog.most_bytes(), 0U);
}

TEST(SimulatedJob, ItFailsPastTheBudgetAndWhereNothingCanRun) {
  SimulatedRun small{.budget_bytes = kBytes}, stuck;
  EXPECT_THROW(seconds_for(small, writers(2), {{}}), Error);
  EXPECT_THROW(seconds_for(stuck, holder_and_reader(2 * kBytes), {{.memory_bytes = 2 * kBytes}}), Error);
}

}  // namespace
}  // namespace pqrsa
