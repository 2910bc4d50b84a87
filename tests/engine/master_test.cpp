// The real master and scheduler, driving simulated workers on a shelf in memory.
#include "engine/master.h"

#include <gtest/gtest.h>

#include <random>

#include "base/json.h"
#include "huge/run_board.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/keygen/product_tree.h"
#include "tests/support/folder.h"
#include "tests/support/shelf.h"

namespace pqrsa {
namespace {

class Simulation {
 public:
  Simulation(MemoryShelf& shelf, const KeyLayout& layout, Fleet fleet, BigNodePolicy policy = {},
             double visibility = 0)
      : shelf_(shelf), fleet_(std::move(fleet)), speeds(fleet_.size(), 1) {
    job_.survey = [] { return std::vector<Meter>{{.stage = "tree"}}; };
    job_.goal = [=, this](const Fleet& all) {
      const auto tree = std::make_shared<ProductTree>(layout, graph_in_run(folder_.path(), all, policy),
                                                      std::bind_front(hint_nodes, layout));
      return group_node("goal", hint_nodes(layout, {0, layout.params.primes}) + Nodes{tree->root().node});
    };
    master_.emplace(job_, shelf, fleet_.size(), MasterOptions{.visibility_seconds = visibility},
                    MasterHooks{[this](u64 rank, const Order& order) { deliver(rank, order); },
                                [](const TimingRecord&) {}});
  }

  // Each task takes 100 s at speed 1. Returns nothing if the job is killed, after that many tasks.
  std::optional<Ending> run(u64 most_tasks = UINT64_MAX) {
    for (u64 rank = 0; rank < fleet_.size(); ++rank) master_->receive(rank, {News::kHello, fleet_[rank]}, 0);
    for (master_->step(now); !master_->ending(); master_->step(now)) {
      most_frontier = std::max(most_frontier, master_->frontier_size());
      if (due_.begin()->first > now + 50) {
        now += 50;
        continue;
      }
      const auto event = due_.extract(due_.begin());
      now = event.key();
      const auto& [rank, task] = event.mapped();
      master_->receive(rank, perform(rank, task), now);
      if (--most_tasks == 0) return std::nullopt;
    }
    return master_->ending();
  }

 private:
  void deliver(u64 rank, const Order& order) {
    if (order.task) due_.emplace(now + 100 / speeds[rank], std::pair(rank, *order.task));
  }

  News perform(u64 rank, const Task& task) {
    for (const u64 input : {0, 1}) {
      if (task.operation != "multiply") continue;
      const std::string name = task.step.json().at("formula").at("factors").at(input).at("name");
      if (shelf_.has(name) && damaged.erase(name) == 0) continue;
      return {.kind = News::kBadInput,
              .failure = Failure::of(shelf_.has(name) ? BadShard(name, "is bad") : BadShard::missing(name))};
    }
    if (faulty_host == fleet_[rank].host)
      return {.kind = News::kWrong, .failure = Failure::of(WrongResult("wrong"))};
    shelf_.add(task.name);
    done_by[task.name].push_back(rank);
    if (task.looks_ahead) {
      kept_promises += promised_[rank] == task.step.json() ? 1 : 0;
      promised_[rank] = task.next_step ? task.next_step->json() : Json();
    }
    return {News::kDone};
  }

  TestFolder folder_;
  MemoryShelf& shelf_;
  Fleet fleet_;
  Job job_;
  std::optional<Master> master_;
  std::multimap<double, std::pair<u64, Task>> due_;
  std::map<u64, Json> promised_;

 public:
  std::vector<double> speeds;
  std::set<std::string> damaged;
  std::string faulty_host;
  std::map<std::string, std::vector<u64>> done_by;
  double now = 0;
  u64 most_frontier = 0, kept_promises = 0;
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
std::string root_name(const KeyLayout& layout) { return TreePlace::root(layout.params.primes).name(); }

// Whether the integer work/x.h5 is left, if it appears while the task runs and then misses one of its
// segments.
bool outlives_a_missing_segment(const std::string& task_name) {
  const std::string head = "work/x.h5", segment = parts_of(head) + "/a-00000.h5";
  Job job;
  job.survey = [] { return std::vector<Meter>{{}}; };
  job.goal = [&](const Fleet&) { return task_node({.name = task_name}, {}, {}); };
  MemoryShelf shelf;
  Master master(job, shelf, 1, {}, {[](u64, const Order&) {}, [](const TimingRecord&) {}});
  master.receive(0, {News::kHello, fleet_of(1)[0]}, 0);
  master.step(0);
  shelf.add(head);
  const Failure failure = Failure::of(BadShard::missing(segment, "is gone"));
  master.receive(0, {.kind = News::kBadInput, .failure = failure}, 1);
  return shelf.has(head);
}

TEST(Master, ATaskThatFailsLateLeavesAnotherJobsProductAlone) {
  EXPECT_TRUE(outlives_a_missing_segment("work/x.h5"));
  EXPECT_TRUE(outlives_a_missing_segment("work/x.h5.d/a-00000.h5"));
  EXPECT_FALSE(outlives_a_missing_segment("work/reader.h5"));
}

TEST(Master, AWholeTerabyteRunKeepsASmallFrontierAndFewFiles) {
  const KeyLayout layout = KeyLayout::choose({.primes = u64{1} << 31}, {});
  ASSERT_EQ(layout.batches(), kMostBatches);
  MemoryShelf shelf;
  Simulation simulation(shelf, layout, fleet_of(64));
  EXPECT_EQ(simulation.run().value().status, Status::kDone);
  EXPECT_TRUE(shelf.has("work/tree/31/0000.h5"));
  EXPECT_LT(simulation.most_frontier, 600U);
  EXPECT_LT(shelf.most, kMostBatches + 600);
}

TEST(Master, KillsAtRandomNeverRepeatAFinishedTask) {
  for (u64 seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    MemoryShelf shelf;
    std::set<std::string> done;
    for (std::optional<Ending> ending; !ending;) {
      Simulation simulation(shelf, small_key(), fleet_of(1 + random() % 5), {}, real(random() % 2 * 120));
      ending = simulation.run(1 + random() % 30);
      for (const auto& [name, ranks] : simulation.done_by)
        ASSERT_TRUE(done.insert(name).second && ranks.size() == 1) << name;
    }
    EXPECT_TRUE(shelf.has(root_name(small_key())));
  }
}

TEST(Master, ASlowNodeDoesNotHoldUpAFastOne) {
  MemoryShelf alone_shelf, shelf;
  Simulation alone(alone_shelf, small_key(), fleet_of(1));
  alone.run();
  Simulation both(shelf, small_key(), fleet_of(2));
  both.speeds[0] = 1e-4;
  EXPECT_EQ(both.run().value().status, Status::kDone);
  EXPECT_LT(both.now, 1.01 * alone.now);
}

TEST(Master, ARankGetsTheBatchThatItWasToldToBeginOn) {
  for (const u64 ranks : {1, 4}) {
    MemoryShelf shelf;
    Simulation simulation(shelf, small_key(), fleet_of(ranks));
    EXPECT_EQ(simulation.run().value().status, Status::kDone);
    EXPECT_GE(simulation.kept_promises, small_key().batches() - 3 * ranks);
  }
}

TEST(Master, ADamagedShardIsRebuiltFromTheNearestStoredOnes) {
  for (const double visibility : {0.0, 1e6}) {
    MemoryShelf shelf;
    Simulation simulation(shelf, small_key(), fleet_of(3), {}, visibility);
    simulation.damaged = {"work/tree/06/0002.h5"};
    EXPECT_EQ(simulation.run().value().status, Status::kDone);
    u64 repeated = 0;
    for (const auto& [name, ranks] : simulation.done_by) repeated += ranks.size() - 1;
    EXPECT_EQ(repeated, visibility == 0 ? 7U : 1U);  // Its whole subtree, unless its inputs were still kept.
  }
}

TEST(Master, WrongResultsMoveToAnotherHostOrEndTheJob) {
  for (const u64 hosts : {1, 2}) {
    MemoryShelf shelf;
    Simulation simulation(shelf, {{.primes = 8, .dummy = true}, 4, 2}, fleet_of(hosts));
    simulation.faulty_host = "n0";
    EXPECT_EQ(simulation.run().value().status, hosts == 1 ? Status::kStorage : Status::kDone);
  }
}

TEST(Master, TheTopLevelsWaitForTheBigNode) {
  const BigNodePolicy policy{.designated = true, .levels = 2, .wait_seconds = 3600};
  Fleet big = fleet_of(1);
  big[0].big = big[0].big_only = true;
  MemoryShelf shelf;
  EXPECT_EQ(Simulation(shelf, small_key(), big, policy).run().value().next, Next::kWork);
  EXPECT_EQ(Simulation(shelf, small_key(), fleet_of(3), policy).run().value().next, Next::kBigNode);
  Simulation last(shelf, small_key(), big, policy);
  EXPECT_EQ(last.run().value().next, Next::kDone);
  EXPECT_EQ(last.done_by.size(), 3U);
}

}  // namespace
TEST(Master, ALateRankJoinsAndIsAwaitedIfNothingFitsWithoutIt) {
  for (const u64 needed : {1, 2}) {
    u64 planned_for = 0, tasks = 0;
    Job job;
    job.survey = [] { return std::vector<Meter>{{}}; };
    job.goal = [&](const Fleet& fleet) {
      if (fleet.size() < needed) throw Error(Status::kUsage, "the tiles do not fit");
      planned_for = fleet.size();
      return group_node("all", {task_node({.name = "a"}), task_node({.name = "b"})});
    };
    MemoryShelf shelf;
    Master master(
        job, shelf, 2, {.hang_seconds = 10},
        {[&](u64, const Order& order) { tasks += order.task ? 1 : 0; }, [](const TimingRecord&) {}});
    master.receive(0, {News::kHello, fleet_of(1)[0]}, 1000);  // After a slow start.
    master.step(1000);
    EXPECT_EQ(planned_for, 0);
    master.step(1011);
    EXPECT_EQ(tasks, 2 - needed);
    master.receive(1, {News::kHello, fleet_of(2)[1]}, 1012);
    master.step(1012);
    EXPECT_EQ(planned_for, 2);
    EXPECT_EQ(tasks, 2);
  }
}

}  // namespace pqrsa
