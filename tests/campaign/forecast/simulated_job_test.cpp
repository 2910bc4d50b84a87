// The simulator's queues and limits, on graphs whose times can be worked out by hand.
#include "campaign/forecast/simulated_job.h"

#include <gtest/gtest.h>

namespace pqrsa {
namespace {

constexpr u64 kLimbs = 1000, kBytes = kLimbs * kLimbBytes;

// Each task computes for one second.
double seconds_for(SimulatedRun& run, const Node& goal, const Fleet& fleet, const Links& links = {},
                   const MasterOptions& options = {}) {
  Job job;
  job.survey = [] { return std::vector<StageProgress>(); };
  job.goal = [&](const Fleet&) { return goal; };
  job.shares = [](const Fleet&, bool) { return StoreShares{.memory = 1}; };
  SimulatedJob simulated(run, job, {fleet, links, [](const Task&, u64) { return TaskTime{1}; }}, options);
  const Ending ending = simulated.run().value();
  if (ending.status != (options.max_seconds == INFINITY ? Status::kDone : Status::kStopped))
    throw simulation_failed(ending.message);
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

// The rank takes 100 seconds to read an integer, and would take as long to save it. Short tasks follow.
double seconds_on_slow_filesystem(SimulatedRun& run, u64 short_tasks, const MasterOptions& options) {
  constexpr u64 kLongLimbs = 100 * kMiB / kLimbBytes;
  const Node held = task_node(
      {.name = "held", .cost = {.read_limbs = kLongLimbs, .written_limbs = kLongLimbs}, .may_hold = true});
  const Node goal = group_node(
      "all", Nodes(short_tasks, [held](u64 i) { return task_node({.name = std::to_string(i)}, {held}); }));
  return seconds_for(run, goal, {{.memory_bytes = kGiB}}, {.filesystem = kMiB}, options);
}

TEST(SimulatedJob, ACheckpointWaitsForItsShareOfTimeOnASlowFilesystem) {
  SimulatedRun brief, lengthy;
  EXPECT_LT(seconds_on_slow_filesystem(brief, 600, {.checkpoint_seconds = 10}), 750);
  EXPECT_FALSE(brief.catalog.has("held"));
  EXPECT_GT(seconds_on_slow_filesystem(lengthy, 1000, {.checkpoint_seconds = 10}), 1200);
  EXPECT_TRUE(lengthy.catalog.has("held"));
}

TEST(SimulatedJob, AJobSavesBeforeItsTimeLimitOnASlowFilesystem) {
  SimulatedRun run;
  EXPECT_LE(seconds_on_slow_filesystem(run, 1000, {.grace_seconds = 10, .max_seconds = 500}), 500);
  EXPECT_TRUE(run.catalog.has("held"));
}

// A chain of integers of 10 MiB, each made from the last in 100 seconds. Saving one takes 10.
void kill_chain_at(SimulatedRun& run, double seconds) {
  constexpr u64 kLongLimbs = 10 * kMiB / kLimbBytes;
  Nodes last;
  for (u64 i = 0; i < 9; ++i) {
    const Task task{
        .name = "work/" + std::to_string(i) + ".h5", .cost = {.written_limbs = kLongLimbs}, .may_hold = true};
    last = Nodes{task_node(task, last, last)};
  }
  Job job;
  job.survey = [] { return std::vector<StageProgress>(); };
  job.goal = [&](const Fleet&) { return last[0]; };
  job.shares = [](const Fleet&, bool) { return StoreShares{.memory = 0.5}; };
  job.limits = [&](const Fleet&) {
    return StoreLimits{.budget_bytes = run.budget_bytes, .files_fit = false};
  };
  const auto time = [](const Task& task, u64) { return TaskTime{task.may_hold ? 100.0 : 0.0}; };
  SimulatedJob simulated(run, job, {{{.memory_bytes = kGiB}}, {.filesystem = kMiB}, time},
                         {.checkpoint_seconds = 200});
  EXPECT_FALSE(simulated.run(seconds));
}

TEST(SimulatedJob, AKillInACheckpointLeavesTheLastOneOrCountsAsADeath) {
  SimulatedRun roomy{.budget_bytes = 20 * kMiB}, tight{.budget_bytes = 15 * kMiB};
  for (SimulatedRun* run : {&roomy, &tight}) kill_chain_at(*run, 415);
  EXPECT_TRUE(roomy.catalog.has("work/1.h5"));
  EXPECT_EQ(roomy.catalog.note(kDeathsNote), "0");
  EXPECT_FALSE(tight.catalog.has("work/1.h5"));
  EXPECT_EQ(tight.catalog.note(kDeathsNote), "1");
}

TEST(SimulatedJob, TheJobAfterAKillSavesMoreOften) {
  SimulatedRun run{.budget_bytes = 20 * kMiB};
  kill_chain_at(run, 250);
  EXPECT_TRUE(run.catalog.has("work/1.h5"));
  kill_chain_at(run, 150);
  EXPECT_TRUE(run.catalog.has("work/2.h5"));
}

TEST(SimulatedJob, ItFailsPastTheBudgetAndWhereNothingCanRun) {
  SimulatedRun small{.budget_bytes = kBytes}, stuck;
  EXPECT_THROW(seconds_for(small, writers(2), {{}}), Error);
  EXPECT_THROW(seconds_for(stuck, holder_and_reader(2 * kBytes), {{.memory_bytes = 2 * kBytes}}), Error);
}

}  // namespace
}  // namespace pqrsa
