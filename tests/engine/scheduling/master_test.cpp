// The real master and scheduler, driving simulated workers on a catalog in memory.
#include "engine/scheduling/master.h"

#include <gtest/gtest.h>

#include <random>

#include "base/json.h"
#include "campaign/forecast/simulated_job.h"
#include "engine/integers/graph.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/keygen/product_tree.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

// One job that finds the primes and multiplies them. Each task takes 100 s at speed 1, and heeds no cancel.
class TreeJob {
 public:
  TreeJob(SimulatedRun& run, const KeyLayout& layout, Fleet fleet, BigNodePolicy policy = {},
          double visibility = 0)
      : fleet_(std::move(fleet)), speeds(fleet_.size(), 1) {
    job_.survey = [] { return std::vector<StageProgress>{{.stage = "tree"}}; };
    job_.goal = [=, this](const Fleet& all) {
      const auto tree = std::make_shared<ProductTree>(layout, graph_in_run(folder_.path(), all, policy),
                                                      std::bind_front(hint_nodes, layout));
      return group_node("goal", hint_nodes(layout, {0, layout.params.primes}) + Nodes{tree->root().node});
    };
    simulated_.emplace(
        run, job_,
        SimulatedNodes{
            .fleet = fleet_,
            .time = [this](const Task&, u64 rank) { return TaskTime{.latency = 100 / speeds[rank]}; },
            .outcome = std::bind_front(&TreeJob::outcome, this)},
        MasterOptions{.visibility_seconds = visibility});
  }

  // Returns nothing if the job is killed, after that many tasks.
  std::optional<Ending> run(u64 most_tasks = UINT64_MAX) { return simulated_->run(INFINITY, most_tasks); }
  double now() const { return simulated_->now(); }

 private:
  std::optional<WorkerMessage> outcome(const Task& task, u64 rank) {
    for (const std::string& name : task.operands) {
      if (damaged.erase(name) != 0)
        return WorkerMessage{.kind = WorkerMessage::kBadInput,
                             .failure = Failure::of(BadShard(name, "is bad"))};
    }
    if (faulty_host == fleet_[rank].host)
      return WorkerMessage{.kind = WorkerMessage::kWrong, .failure = Failure::of(WrongResult("wrong"))};
    done_by[task.name].push_back(rank);
    if (task.looks_ahead) {
      kept_promises += promised_[rank] == task.step.json() ? 1 : 0;
      promised_[rank] = task.next_step ? task.next_step->json() : Json();
    }
    return std::nullopt;
  }

  TestFolder folder_;
  Fleet fleet_;
  Job job_;
  std::optional<SimulatedJob> simulated_;
  std::map<u64, Json> promised_;

 public:
  std::vector<double> speeds;
  std::set<std::string> damaged;
  std::string faulty_host;
  std::map<std::string, std::vector<u64>> done_by;
  u64 kept_promises = 0;
};

Fleet fleet_of(u64 count, u64 memory_bytes = 64 * kTiB) {
  Fleet fleet;
  for (u64 i = 0; i < count; ++i)
    fleet.push_back({.host = "n" + std::to_string(i), .memory_bytes = memory_bytes});
  return fleet;
}

KeyLayout small_key(bool dummy = false) {
  return {{.primes = 1000, .prime_bits = 4096, .dummy = dummy}, 16, 4};
}
std::string root_name(const KeyLayout& layout) { return TreePosition::root(layout.params.primes).name(); }

// Whether the integer work/x.h5 is left, if it appears while the task runs and then misses one of its
// segments.
bool outlives_a_missing_segment(const std::string& task_name) {
  const std::string head = "work/x.h5", segment = parts_of(head) + "/a-00000.h5";
  Job job;
  job.survey = [] { return std::vector<StageProgress>{{}}; };
  job.goal = [&](const Fleet&) { return task_node({.name = task_name}, {}, {}); };
  MemoryCatalog catalog;
  Master master(job, catalog, 1, {}, {[](u64, const MasterMessage&) {}, [](const TimingRecord&) {}});
  master.receive(0, {WorkerMessage::kHello, fleet_of(1)[0]}, 0);
  master.step(0);
  catalog.add(head);
  const Failure failure = Failure::of(BadShard::missing(segment, "is gone"));
  master.receive(0, {.kind = WorkerMessage::kBadInput, .failure = failure}, 1);
  return catalog.has(head);
}

TEST(Master, ATaskThatFailsLateLeavesAnotherJobsProductAlone) {
  EXPECT_TRUE(outlives_a_missing_segment("work/x.h5"));
  EXPECT_TRUE(outlives_a_missing_segment("work/x.h5.d/a-00000.h5"));
  EXPECT_FALSE(outlives_a_missing_segment("work/reader.h5"));
}

TEST(Master, AWholeTerabyteRunKeepsASmallFrontierAndFewFiles) {
  const KeyLayout layout = KeyLayout::choose({.primes = u64{1} << 31}, {});
  ASSERT_EQ(layout.batches(), kMostBatches);
  SimulatedRun run{.segment_limbs = UINT64_MAX};
  TreeJob job(run, layout, fleet_of(64));
  EXPECT_EQ(job.run().value().status, Status::kDone);
  EXPECT_TRUE(run.catalog.has("work/tree/31/0000.h5"));
  EXPECT_LT(run.most_frontier, 600U);
  EXPECT_LT(run.catalog.most_files(), kMostBatches + 600);
}

TEST(Master, KillsAtRandomNeverRepeatAFinishedTask) {
  for (u64 seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    SimulatedRun run;
    std::set<std::string> done;
    for (std::optional<Ending> ending; !ending;) {
      TreeJob job(run, small_key(), fleet_of(1 + random() % 5), {}, real(random() % 2 * 120));
      ending = job.run(1 + random() % 30);
      for (const auto& [name, ranks] : job.done_by)
        ASSERT_TRUE(done.insert(name).second && ranks.size() == 1) << name;
    }
    EXPECT_TRUE(run.catalog.has(root_name(small_key())));
  }
}

TEST(Master, ASlowNodeDoesNotHoldUpAFastOne) {
  SimulatedRun alone_run, run;
  TreeJob alone(alone_run, small_key(), fleet_of(1));
  alone.run();
  TreeJob both(run, small_key(), fleet_of(2));
  both.speeds[0] = 1e-4;
  EXPECT_EQ(both.run().value().status, Status::kDone);
  EXPECT_LT(both.now(), 1.01 * alone.now());
}

TEST(Master, ARankGetsTheBatchThatItWasToldToBeginOn) {
  for (const u64 ranks : {1, 4}) {
    SimulatedRun run;
    TreeJob job(run, small_key(), fleet_of(ranks));
    EXPECT_EQ(job.run().value().status, Status::kDone);
    EXPECT_GE(job.kept_promises, small_key().batches() - 3 * ranks);
  }
}

TEST(Master, ADamagedShardIsRebuiltFromTheNearestStoredOnes) {
  for (const double visibility : {0.0, 1e6}) {
    SimulatedRun run;
    TreeJob job(run, small_key(), fleet_of(3), {}, visibility);
    job.damaged = {"work/tree/06/0002.h5"};
    EXPECT_EQ(job.run().value().status, Status::kDone);
    u64 repeated = 0;
    for (const auto& [name, ranks] : job.done_by) repeated += ranks.size() - 1;
    EXPECT_EQ(repeated, visibility == 0 ? 7U : 1U);  // Its whole subtree, unless its inputs were still kept.
  }
}

TEST(Master, WrongResultsMoveToAnotherHostOrEndTheJob) {
  for (const u64 hosts : {1, 2}) {
    SimulatedRun run;
    TreeJob job(run, {{.primes = 8, .dummy = true}, 4, 2}, fleet_of(hosts));
    job.faulty_host = "n0";
    EXPECT_EQ(job.run().value().status, hosts == 1 ? Status::kStorage : Status::kDone);
  }
}

TEST(Master, TheTopLevelsWaitForTheBigNode) {
  const BigNodePolicy policy{.designated = true, .levels = 2, .wait_seconds = 3600};
  Fleet big = fleet_of(1);
  big[0].big = big[0].big_only = true;
  SimulatedRun run;
  EXPECT_EQ(TreeJob(run, small_key(), big, policy).run().value().next, Next::kWork);
  EXPECT_EQ(TreeJob(run, small_key(), fleet_of(3), policy).run().value().next, Next::kBigNode);
  TreeJob last(run, small_key(), big, policy);
  EXPECT_EQ(last.run().value().next, Next::kDone);
  EXPECT_EQ(last.done_by.size(), 3U);
}

}  // namespace
TEST(Master, ALateRankJoinsAndIsAwaitedIfNothingFitsWithoutIt) {
  for (const u64 needed : {1, 2}) {
    u64 planned_for = 0, tasks = 0;
    Job job;
    job.survey = [] { return std::vector<StageProgress>{{}}; };
    job.goal = [&](const Fleet& fleet) {
      if (fleet.size() < needed) throw Error(Status::kUsage, "the tiles do not fit");
      planned_for = fleet.size();
      return group_node("all", {task_node({.name = "a"}), task_node({.name = "b"})});
    };
    MemoryCatalog catalog;
    Master master(
        job, catalog, 2, {.hang_seconds = 10},
        {[&](u64, const MasterMessage& order) { tasks += order.task ? 1 : 0; }, [](const TimingRecord&) {}});
    master.receive(0, {WorkerMessage::kHello, fleet_of(1)[0]}, 1000);  // After a slow start.
    master.step(1000);
    EXPECT_EQ(planned_for, 0);
    master.step(1011);
    EXPECT_EQ(tasks, 2 - needed);
    master.receive(1, {WorkerMessage::kHello, fleet_of(2)[1]}, 1012);
    master.step(1012);
    EXPECT_EQ(planned_for, 2);
    EXPECT_EQ(tasks, 2);
  }
}

}  // namespace pqrsa
