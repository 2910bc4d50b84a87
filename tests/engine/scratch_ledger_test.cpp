#include "engine/scratch_ledger.h"

#include <gtest/gtest.h>

#include <list>
#include <random>

#include "base/clock.h"
#include "engine/job_status.h"
#include "huge/graph.h"
#include "run/manifest.h"
#include "tests/support/folder.h"
#include "tests/support/simulated_hosts.h"

namespace pqrsa {
namespace {

constexpr double kLeaseSeconds = 90;

Recipe::Scratch reservation(const std::string& way, u64 bytes) {
  const Planner planner({{.memory_bytes = kGiB}}, {}, {.product_bytes = kGiB});
  return Graph(planner, std::make_shared<Board>()).reservation(way, bytes);
}

struct Reserver {
  Reserver(const fs::path& dir, const std::string& id, u64 budget_bytes = 100)
      : run_dir(dir), leases(dir, id, kLeaseSeconds), ledger(leases, budget_bytes) {
    make_folders(dir / kJobsFolder);
    beat(true);
  }
  void beat(bool running) const {
    post_job_status(run_dir,
                    {.id = leases.job_id(), .updated = unix_seconds(), .running = running, .meters = {{}}});
  }
  bool reserve(const std::string& name, const std::string& way, u64 bytes, double now = 0) {
    return ledger.reserve(name, reservation(way, bytes), now);
  }

  fs::path run_dir;
  Leases leases;
  ScratchLedger ledger;
};

TEST(ScratchLedger, JobsShareOneWayAndOneBudget) {
  const TestFolder folder;
  Reserver a(folder.path(), "a"), b(folder.path(), "b");
  EXPECT_TRUE(a.reserve("work/x", "tiles-1", 60));
  EXPECT_FALSE(b.reserve("work/x", "memory", 10));
  EXPECT_FALSE(b.reserve("work/y", "memory", 41));
  EXPECT_TRUE(b.reserve("work/x", "tiles-1", 60));
  EXPECT_TRUE(b.reserve("work/y", "memory", 40));
  EXPECT_FALSE(a.reserve("work/z", "memory", 1));  // Its last look did not show y.
  b.ledger.release("work/x", true, 0);
  a.ledger.look(0);
  EXPECT_TRUE(a.reserve("work/z", "memory", 60));
}

TEST(ScratchLedger, WhatADeadJobLeftCountsUntilItIsCleared) {
  const TestFolder folder;
  const fs::path tiles = folder.path() / "work/x.tiles", outside = folder.path() / "mine.tiles";
  make_folders(tiles);
  make_folders(outside);
  Reserver first(folder.path(), "first", 200), later(folder.path(), "later");
  EXPECT_TRUE(first.reserve("work/x", "tiles-1", 150));
  EXPECT_TRUE(first.reserve("work/../mine", "tiles-1", 1));
  EXPECT_FALSE(later.reserve("work/x", "tiles-1", 150));
  EXPECT_FALSE(later.ledger.clear_abandoned(reservation("", 0).litter, 0));
  EXPECT_TRUE(fs::exists(tiles));
  first.beat(false);
  EXPECT_FALSE(later.reserve("work/y", "memory", 1, kLeaseSeconds));
  EXPECT_TRUE(later.ledger.clear_abandoned(reservation("", 0).litter, kLeaseSeconds));
  EXPECT_FALSE(fs::exists(tiles));
  EXPECT_TRUE(fs::exists(outside));
  EXPECT_TRUE(later.reserve("work/y", "memory", 100, kLeaseSeconds));
}

TEST(ScratchLedger, StaleListingsNeverGrantTooMuch) {
  const TestFolder folder;
  SimulatedHosts hosts(folder.path(), 1, 60);
  hosts.habits = {.most_cache_seconds = 60, .caches_listings = true};
  std::list<Reserver> jobs;
  for (const char* id : {"a", "b", "c", "d"}) {
    hosts.move_to(id);
    jobs.emplace_back(folder.path(), id);
  }
  std::set<std::string> holding;
  std::mt19937_64 random(1);
  u64 grants = 0;
  for (int step = 0; step < 2000; ++step, hosts.seconds += 1) {
    Reserver& job = *std::next(jobs.begin(), static_cast<i64>(random() % jobs.size()));
    const std::string id = job.leases.job_id();
    hosts.move_to(id);
    job.ledger.look(hosts.seconds);
    if (!holding.contains(id) && job.reserve("work/" + id, "memory", 40, hosts.seconds)) {
      holding.insert(id);
      ++grants;
    } else if (random() % 4 == 0 && holding.erase(id) != 0) {
      job.ledger.release("work/" + id, true, hosts.seconds);
    }
    ASSERT_LE(holding.size(), 2U);
  }
  EXPECT_GT(grants, 20U);
}

}  // namespace
}  // namespace pqrsa
