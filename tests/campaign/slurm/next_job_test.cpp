// Single decisions, which the simulated campaigns would pass whichever way they went.
#include "campaign/slurm/next_job.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace pqrsa {
namespace {

Campaign key_campaign() {
  return {.run = "my run",
          .most_running = 4,
          .max_core_hours = 1000,
          .give_up_after = 2,
          .search_core_hours = 1900,
          .tree_core_hours = 80,
          .retry_seconds = 600,
          .classes = {{.name = "cpu", .places = 1, .cores = 100, .primes = true, .tree = true}}};
}

const Hook kBeginning{
    .moment = Hook::kBegin, .place = "cpu.0", .id = "7", .attempt = "7.0", .usable_seconds = 36000};
const Hook kEnding{.moment = Hook::kEnd, .place = "cpu.0", .id = "7", .attempt = "7.0"};

std::optional<Action> first_with(Verb verb, const Hook& own, const Observation& seen) {
  const std::vector<Action> actions = next_actions(key_campaign(), own, seen);
  const auto found = std::ranges::find(actions, verb, &Action::verb);
  return found == actions.end() ? std::nullopt : std::optional(*found);
}

Observation after_spending(double core_hours, RunStage stage) {
  return {.stage = stage,
          .key_bytes = kGiB,
          .primes = 1000,
          .leading_primes = 450,
          .accounts = {{"cpu.0", {3600 * core_hours}}}};
}

// The whole key would take twice the cap, so half of the tree's 80 core-hours and their margin are kept.
TEST(NextJob, OnlyTheTreeGetsTheLastCoreHours) {
  EXPECT_EQ(first_with(Verb::kRunRanks, kBeginning, after_spending(900, RunStage::kPrimes)).value().seconds,
            1800);
  EXPECT_EQ(first_with(Verb::kRunRanks, kBeginning, after_spending(950, RunStage::kTree)).value().seconds,
            1800);
  EXPECT_FALSE(first_with(Verb::kRunRanks, kBeginning, after_spending(950, RunStage::kPrimes)));
}

TEST(NextJob, TheSmallerKeyHasNoMorePrimesThanAreFoundOrCanBeMultiplied) {
  for (const auto& [spent, words] : {std::pair(950.0, "--from 'my run' --primes 450 --max-core-hours 50 "),
                                     {975.0, "--primes 250 --max-core-hours 25 "}}) {
    const std::string reason =
        first_with(Verb::kStopRun, kBeginning, after_spending(spent, RunStage::kPrimes))
            .value()
            .error.value()
            .what();
    EXPECT_NE(reason.find(words), std::string::npos) << reason;
  }
}

TEST(NextJob, ADeferredCommandIsSubmittedBeforeTheSuccessorGoesAndIsTriedAgain) {
  Observation seen{.stage = RunStage::kDone, .has_deferred = true, .jobs = {{.id = "8", .place = "cpu.0"}}};
  EXPECT_EQ(next_actions(key_campaign(), kEnding, seen).front().verb, Verb::kSubmitDeferred);
  EXPECT_TRUE(first_with(Verb::kCancel, kEnding, seen));
  EXPECT_FALSE(first_with(Verb::kRequeue, kEnding, seen));
  seen.failures[{Verb::kSubmitDeferred, ""}] = "refused";
  EXPECT_EQ(first_with(Verb::kRequeue, kEnding, seen).value().seconds, 600);
  seen.accounts["cpu.0"].empty_requeues = 2;
  EXPECT_EQ(first_with(Verb::kExit, kEnding, seen).value().error.value().status(), Status::kRejected);
}

TEST(NextJob, AHelperStopsARunWhoseTopHasGivenUp) {
  Campaign campaign = key_campaign();
  campaign.classes = {{.name = "top", .places = 1, .tree = true},
                      {.name = "cpu", .places = 1, .tree = true, .helper = true}};
  for (const u64 fruitless_jobs : {1, 2}) {
    const Observation seen{.stage = RunStage::kTree,
                           .accounts = {{"top.0", {.fruitless_jobs = fruitless_jobs}}}};
    EXPECT_EQ(std::ranges::count(next_actions(campaign, kEnding, seen), Verb::kStopRun, &Action::verb),
              fruitless_jobs - 1);
  }
}

TEST(NextJob, ARunHasStalledOnlyIfNoJobCanBegin) {
  const QueuedJob held{.id = "7", .state = JobState::kStuck, .place = "cpu.0"};
  const QueuedJob successor{.id = "8", .reason = "Dependency", .place = "cpu.0"};
  EXPECT_TRUE(stall_reason({}, {}));
  EXPECT_TRUE(stall_reason({held, successor}, {}));
  EXPECT_FALSE(stall_reason({successor}, {}));
  EXPECT_FALSE(stall_reason({held, successor}, {{"cpu.0", {.reserved = true}}}));
  EXPECT_FALSE(stall_reason({held, {.reason = "Priority"}}, {}));
  EXPECT_FALSE(stall_reason({held, {.state = JobState::kEnding}}, {}));
}

}  // namespace
}  // namespace pqrsa
