// The real master and scheduler take keygen's real graph through simulated one-core workers. The master's own
// time is measured, and passes on the simulated clock too. PQRSA_SIMULATE=full makes it 1 TiB on 10,000.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "base/json.h"
#include "campaign/forecast/simulated_job.h"
#include "jobs/keygen/keygen.h"
#include "tests/support/folder.h"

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
  double master_seconds = 0, useful = 0;
  u64 tasks = 0;
  SimulatedRun run;
  SimulatedNodes nodes{
      .time = [&](const Task& task, u64 rank) { return TaskTime{seconds_for(task) / speeds[rank]}; },
      .outcome =
          [&](const Task& task, u64 rank) {
            if (!run.catalog.has(task.name)) useful += seconds_for(task) / speeds[rank];
            ++tasks;
            return std::nullopt;
          },
      .timed =
          [&](const std::function<void()>& work) {
            const double used = seconds_of(work);
            master_seconds += used;
            return used;
          }};
  for (u64 rank = 0; rank < workers; ++rank)
    nodes.fleet.push_back({.host = fmt::format("n{}", rank / 64), .memory_bytes = 4 * kGiB});
  SimulatedJob simulated(run, job, nodes, {.visibility_seconds = 120});
  EXPECT_EQ(simulated.run().value().status, Status::kDone);
  const double now = simulated.now(), use = useful / (now * real(workers));
  EXPECT_TRUE(run.catalog.has("key.sec"));
  EXPECT_GT(use, 0.95);
  fmt::print("{}\n", to_text({{"workers", workers},
                              {"primes", params.primes},
                              {"tasks", tasks},
                              {"use", use},
                              {"seconds", now},
                              {"master_seconds", master_seconds},
                              {"frontier", run.most_frontier},
                              {"shards", run.catalog.most_files()},
                              {"peak_bytes", peak_resident_bytes()}}));
}

}  // namespace
}  // namespace pqrsa
