// The planner alone, with no disk.
#include "engine/integers/planner.h"

#include <gtest/gtest.h>

#include "engine/integers/product.h"
#include "jobs/scratch.h"

namespace pqrsa {
namespace {

constexpr u64 kLimbs = kGiB / kLimbBytes;
constexpr ProductSizes kSizes{kLimbs, kLimbs, 2 * kLimbs};

WorkerInfo worker(u64 memory_bytes, bool big = false) { return {.memory_bytes = memory_bytes, .big = big}; }

Recipe way_of(const Planner& planner) {
  const Graph graph(planner, std::make_shared<PlanStore>());
  return graph.product("c", {named("a"), kLimbs}, {named("b"), kLimbs}).node.recipe().then();
}

TEST(Planner, AProductIsOneTaskJustWhereItFitsMemoryAndTime) {
  const u64 bytes = kSizes.whole_bytes();
  EXPECT_EQ(way_of(Planner({worker(kGiB), worker(bytes)}, {})).task->operation, "multiply");
  EXPECT_EQ(way_of(Planner({worker(bytes - 1)}, {})).task->operation, "join_tiles");
  EXPECT_EQ(way_of(Planner({{.memory_bytes = bytes, .slice_bytes = bytes - 1}}, {})).task->operation,
            "join_tiles");
}

TEST(Planner, TheBigNodeGetsWhatItAloneHoldsOrIsReservedFor) {
  const Planner absent({worker(kGiB)}, {.designated = true, .memory_bytes = 8 * kGiB});
  EXPECT_FALSE(absent.wants_big_node(kGiB, false, false));
  EXPECT_TRUE(absent.wants_big_node(kGiB, true, false));
  EXPECT_TRUE(absent.wants_big_node(8 * kGiB, false, false));
  EXPECT_FALSE(absent.wants_big_node(8 * kGiB, false, true));
  EXPECT_FALSE(absent.wants_big_node(8 * kGiB + 1, true, false));
  const Planner present({worker(kGiB), worker(4 * kGiB, true)}, absent.policy());
  EXPECT_TRUE(present.wants_big_node(4 * kGiB, false, true));
  EXPECT_FALSE(present.wants_big_node(8 * kGiB, false, false));
}

TEST(Planner, TilesFitTheSmallestWorkerIfAnyCan) {
  EXPECT_LE(Planner({worker(kGiB), worker(100 * kMiB)}, {}).tiles(kSizes).memory_bytes(), 100 * kMiB);
  const TilePlan plan = Planner({worker(kGiB), worker(64 * kKiB)}, {}).tiles(kSizes);
  EXPECT_GT(plan.memory_bytes(), 64 * kKiB);
  EXPECT_LE(plan.memory_bytes(), kGiB);
  EXPECT_THROW(Planner({worker(64 * kKiB)}, {}).tiles(kSizes), NoRoomForTiles);
}

TEST(Planner, RoomForTheNextCheckpointComesBeforeSpareLengths) {
  const ScratchNeed need = ScratchNeed::of_key_use({.primes = 1 << 20, .prime_bits = 256}, true);
  const Fleet fleet{{.memory_bytes = kGiB, .store_bytes = 64 * kGiB}};
  const auto spare_within = [&](u64 lengths) {
    return need.share_out({.scratch_bytes = lengths * 33 * kMiB}, kMiB, fleet).spare_lengths;
  };
  EXPECT_EQ(spare_within(5), 0U);
  EXPECT_EQ(spare_within(7), 2U);
}

TEST(Planner, AJobThatIsTooShortToReachACheckpointIsRefused) {
  const ScratchNeed need = ScratchNeed::of_key_use({.primes = u64{1} << 21}, true);
  const auto plan = [&](u64 lengths, double seconds) {
    const Settings settings{.max_seconds = seconds, .has_peers = true, .scratch_bytes = lengths * kGiB};
    Fleet fleet(4, {.memory_bytes = 2 * kGiB, .local_bytes = 64 * kGiB, .bytes_per_second = 1e8});
    fleet = need.shares(settings, fleet).applied_to(fleet);
    Planner(fleet, {}, need.share_out(settings, kMiB, fleet)).require_a_way();
  };
  EXPECT_THROW(plan(3, 10), Error);
  EXPECT_NO_THROW(plan(3, 600));
  EXPECT_NO_THROW(plan(30, 10));
}

TEST(Planner, AnotherJobsPlanIsFollowedWithinMemoryAndScratch) {
  const TilePlan plan = Planner({worker(kGiB)}, {}).tiles(kSizes);
  EXPECT_TRUE(Planner({worker(plan.memory_bytes())}, {}, {plan.peak_bytes()}).can_follow(plan, kSizes));
  EXPECT_FALSE(Planner({worker(plan.memory_bytes() - 1)}, {}).can_follow(plan, kSizes));
  EXPECT_FALSE(Planner({worker(kGiB)}, {}).can_follow(plan, {kLimbs, kLimbs - 1, 2 * kLimbs}));
  const Planner tight({worker(kGiB)}, {}, {plan.peak_bytes() - 1});
  EXPECT_FALSE(tight.can_follow(plan, kSizes));
  EXPECT_TRUE(way_of(tight).then) << "it goes in pieces";
}

}  // namespace
}  // namespace pqrsa
