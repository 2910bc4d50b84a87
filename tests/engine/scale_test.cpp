// The real master and scheduler take keygen's real graph through simulated one-core workers. The master's own
// time is measured, and passes on the simulated clock too. PQRSA_SIMULATE=full makes it 1 TiB on 10,000.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "base/json.h"
#include "engine/master.h"
#include "jobs/keygen/keygen.h"
#include "tests/support/folder.h"
#include "tests/support/shelf.h"

namespace pqrsa {
namespace {

// About those of one AVX2 core, with a filesystem that keeps up.
double seconds_for(const Task& task) {
  if (task.operation == "search") return 0.01 + real(task.work) * 0.36;
  if (task.operation == "confirm") return real(task.work) * 0.004;
  if (task.operation == "write_key_range" || task.operation == "read_key_range") return 5;
  return 1 + real(task.memory_bytes) / (task.operation == "multiply_leaves" ? 2e7 : 2e8);
}

TEST(Scale, ThousandsOfWorkersAreKeptBusy) {
  const bool full = environment("PQRSA_SIMULATE") == "full";
  const u64 workers = full ? 10'000 : 400;
  const Settings settings{.batch_parts = 32};
  const TestFolder folder;
  const KeyParams params{.primes = u64{1} << (full ? 31 : 24)};
  const Job job = keygen_job({*TrustedRun::create(folder.path(), keygen_manifest(params, settings),
                                                  {.makes_key = true, .dummy = params.dummy}),
                              settings, "job", workers});

  std::mt19937_64 random(1);
  std::vector<double> speeds(workers);
  for (double& speed : speeds) speed = std::uniform_real_distribution(0.5, 1.5)(random);
  std::multimap<double, std::tuple<u64, std::string, double>> due;
  std::vector<std::pair<u64, Order>> sent;
  MemoryShelf shelf;
  Master master(
      job, shelf, workers, {.visibility_seconds = 120},
      {[&](u64 rank, const Order& order) { sent.emplace_back(rank, order); }, [](const TimingRecord&) {}});

  double now = 0, master_seconds = 0, useful = 0;
  u64 tasks = 0, frontier = 0;
  const auto tell = [&](u64 from, const News& news) {
    const double used = seconds_of([&] {
      master.receive(from, news, now);
      master.step(now);
    });
    now += used;
    master_seconds += used;
    frontier = std::max(frontier, master.frontier_size());
    for (const auto& [rank, order] : std::exchange(sent, {})) {
      if (!order.task) continue;
      const double seconds = seconds_for(*order.task) / speeds[rank];
      due.emplace(now + seconds, std::tuple(rank, order.task->name, seconds));
    }
  };
  for (u64 rank = 0; rank < workers; ++rank) {
    tell(rank, {News::kHello, WorkerInfo{.host = fmt::format("n{}", rank / 64), .memory_bytes = 4 * kGiB}});
  }
  while (!master.ending()) {
    ASSERT_FALSE(due.empty());
    const auto event = due.extract(due.begin());
    const auto& [rank, name, seconds] = event.mapped();
    now = std::max(now, event.key());
    if (!shelf.names.contains(name)) useful += seconds;
    shelf.add(name);
    ++tasks;
    tell(rank, {News::kDone});
  }
  const double use = useful / (now * real(workers));
  EXPECT_EQ(master.ending()->status, Status::kDone);
  EXPECT_TRUE(shelf.has("key.sec"));
  EXPECT_GT(use, 0.95);
  fmt::print("{}\n", to_text({{"workers", workers},
                              {"primes", params.primes},
                              {"tasks", tasks},
                              {"use", use},
                              {"seconds", now},
                              {"master_seconds", master_seconds},
                              {"frontier", frontier},
                              {"shards", shelf.most},
                              {"peak_bytes", peak_resident_bytes()}}));
}

}  // namespace
}  // namespace pqrsa
