// The simulator's queues and limits, on graphs whose times can be worked out by hand.
#include "campaign/forecast/simulated_job.h"

#include <gtest/gtest.h>

namespace pqrsa {
namespace {

constexpr u64 kLimbs = 1000, kBytes = kLimbs * kLimbBytes;

Job job_for(const Node& goal, double memory_share) {
  Job job;
  job.survey = [] { return std::vector<StageProgress>(); };
  job.goal = [goal](const Fleet&) { return goal; };
  job.shares = [memory_share](const Fleet&, bool) { return StoreShares{.memory = memory_share}; };
  return job;
}

// Each task computes for one second.
double seconds_for(SimulatedRun& run, const Node& goal, const Fleet& fleet, const Links& links = {},
                   const MasterOptions& options = {}) {
  Job job = job_for(goal, 1);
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

// An integer of 10 MiB, which takes 100 seconds to make and 10 to save.
Task link(const std::string& name) {
  return {
      .name = "work/" + name + ".h5", .cost = {.written_limbs = 10 * kMiB / kLimbBytes}, .may_hold = true};
}

// Each is made from the last.
Node chain(u64 length = 9) {
  Nodes last;
  for (u64 i = 0; i < length; ++i) last = Nodes{task_node(link(std::to_string(i)), last, last)};
  return last[0];
}

// Returns how many of the job's records count as progress.
u64 kill_at(SimulatedRun& run, const Node& goal, double seconds, MasterOptions options = {}) {
  Job job = job_for(goal, 0.5);
  job.limits = [&](const Fleet&) {
    return StoreLimits{.budget_bytes = run.budget_bytes, .files_fit = false};
  };
  const auto time = [](const Task& task, u64) { return TaskTime{task.may_hold ? 100.0 : 0.0}; };
  options.checkpoint_seconds = 200;
  SimulatedJob simulated(run, job, {{{.memory_bytes = kGiB}}, {.filesystem = kMiB}, time}, options);
  EXPECT_NE(simulated.run(seconds).value_or(Ending{Status::kStopped}).status, Status::kDone);
  return simulated.master().records();
}

u64 deaths(const SimulatedRun& run) {
  return Document::read<Deaths>(run.catalog.note(kDeathsNote)).value().count;
}

TEST(SimulatedJob, AKillInACheckpointLeavesTheLastOneOrCountsAsADeath) {
  SimulatedRun roomy{.budget_bytes = 20 * kMiB}, tight{.budget_bytes = 15 * kMiB};
  for (SimulatedRun* run : {&roomy, &tight}) kill_at(*run, chain(), 415);
  EXPECT_TRUE(roomy.catalog.has("work/1.h5"));
  EXPECT_EQ(deaths(roomy), 0U);
  EXPECT_FALSE(tight.catalog.has("work/1.h5"));
  EXPECT_EQ(deaths(tight), 1U);
}

TEST(SimulatedJob, NoJobOverwritesACheckpointAtTheAgeAtWhichOneDiedSo) {
  SimulatedRun run{.budget_bytes = 15 * kMiB};
  run.catalog.set_note(kDeathsNote, Document(Deaths{kDeathsBeforeFiles}).text());
  kill_at(run, chain(), 215);
  EXPECT_EQ(run.catalog.bytes(), 0U);
  for (const char* saved : {"work/0.h5", "work/1.h5"}) {
    kill_at(run, chain(), 215);
    EXPECT_TRUE(run.catalog.has(saved));
  }
}

TEST(SimulatedJob, AJobThatMustLeaveOverwritesACheckpointOnlyIfItHasTheTime) {
  for (const double grace : {5, 30}) {
    SimulatedRun run{.budget_bytes = 15 * kMiB};
    kill_at(run, chain(), 312 + grace, {.grace_seconds = grace, .max_seconds = 312});
    EXPECT_TRUE(run.catalog.has(grace < 10 ? "work/1.h5" : "work/2.h5"));
  }
}

TEST(SimulatedJob, AFileThatIsSpentWithItsFolderStaysUntilTheNextCheckpoint) {
  const Node step = task_node(link("sum.h5.steps/step"), {chain(1)}, {chain(1)}),
             folder = named("work/sum.h5.steps");
  for (const Nodes& spent : {Nodes{step, folder}, Nodes{folder, step}}) {
    SimulatedRun run{.budget_bytes = 20 * kMiB};
    kill_at(run, task_node(link("goal"), {task_node(link("sum"), {step}, spent)}), 350);
    EXPECT_TRUE(run.catalog.has(step.name));
  }
}

TEST(SimulatedJob, AVerdictOnAnUnsavedIntegerIsNoProgress) {
  SimulatedRun run{.budget_bytes = 20 * kMiB};
  EXPECT_EQ(kill_at(run, task_node(link("goal"), {task_node({.name = "work/verdict.h5"}, {chain(1)})}), 150),
            0U);
  EXPECT_TRUE(run.catalog.has("work/verdict.h5"));
}

TEST(SimulatedJob, TheJobAfterAKillSavesMoreOften) {
  SimulatedRun run{.budget_bytes = 20 * kMiB};
  kill_at(run, chain(), 250);
  EXPECT_TRUE(run.catalog.has("work/1.h5"));
  kill_at(run, chain(), 150);
  EXPECT_TRUE(run.catalog.has("work/2.h5"));
}

// An exchange of one task, with six operands. Each of its first six tries finds one of them lost.
Status end_of_lossy_exchange(const std::function<u64(u64 tries)>& lost) {
  constexpr u64 kOperands = 6;
  const Nodes operands(kOperands, [](u64 i) { return task_node(link(std::to_string(i))); });
  Task task{.name = "product", .exchange = ExchangeRole{"product"}};
  for (u64 i = 0; i < kOperands; ++i) task.operands.push_back(operands[i].name);
  const auto exchange = [=] { return Recipe{.task = task, .pool_share = 1}; };
  Job job = job_for({task.name, [=] { return Recipe{.inputs = operands, .then = exchange}; }}, 0.5);
  job.limits = [](const Fleet&) { return StoreLimits{.files_fit = false}; };
  u64 tries = 0;
  const auto outcome = [&](const Task& ended, u64 rank) -> std::optional<WorkerMessage> {
    if (!ended.exchange || tries == kOperands) return std::nullopt;
    const BadShard bad = BadShard::missing(ended.operands.at(lost(tries++)), "was lost").on_rank(rank);
    return WorkerMessage{.kind = WorkerMessage::kBadInput, .failure = Failure::of(bad)};
  };
  SimulatedRun run;
  const auto time = [](const Task&, u64) { return TaskTime{1}; };
  return SimulatedJob(run, job, {{{.memory_bytes = kGiB}}, {}, time, outcome}, {}).run().value().status;
}

TEST(SimulatedJob, AnExchangeFailsOnlyIfOneOperandIsLostAgainAndAgain) {
  EXPECT_EQ(end_of_lossy_exchange([](u64 tries) { return tries; }), Status::kDone);
  EXPECT_EQ(end_of_lossy_exchange([](u64) { return 0; }), Status::kStorage);
}

TEST(SimulatedJob, ItFailsPastTheBudgetAndWhereNothingCanRun) {
  SimulatedRun small{.budget_bytes = kBytes}, stuck;
  EXPECT_THROW(seconds_for(small, writers(2), {{}}), Error);
  EXPECT_THROW(seconds_for(stuck, holder_and_reader(2 * kBytes), {{.memory_bytes = 2 * kBytes}}), Error);
}

}  // namespace
}  // namespace pqrsa
