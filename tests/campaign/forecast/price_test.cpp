// The forecast's prices, on graphs that can be worked out by hand.
#include "campaign/forecast/price.h"

#include <gtest/gtest.h>

#include "campaign/forecast/footprint.h"

namespace pqrsa {
namespace {

constexpr u64 kLimbs = kGiB / kLimbBytes;
constexpr double kHeadersGiB = 0.001;

Proposal on_nodes(u64 count) {
  return {.params = {.primes = u64{1} << 20, .prime_bits = 1024},
          .cluster = {.classes = {{.count = count, .memory_bytes = 64 * kGiB}}}};
}

Node writer(const std::string& name, const Nodes& inputs = {}, const Nodes& spent = {}) {
  return task_node({.name = name, .stage = name.substr(0, 1), .cost = {.written_limbs = kLimbs}}, inputs,
                   spent);
}

Price price_on_one_node(const Node& goal) {
  const Proposal proposal = on_nodes(1);
  return price_of(goal, CostModel(proposal, {}), kLimbs);
}

double gib(double bytes) { return bytes / real(kGiB); }

TEST(Price, AnInputIsHeldUntilWhatSpendsItExists) {
  const Node a = writer("a"), b = writer("b", {a}, {a});
  const Price spending = price_on_one_node(writer("c", {b}, {b}));
  EXPECT_NEAR(gib(spending.peak.bytes), 2, kHeadersGiB);
  EXPECT_NEAR(gib(spending.left.bytes), 1, kHeadersGiB);
  EXPECT_NEAR(gib(price_on_one_node(writer("c", {writer("b", {a})})).peak.bytes), 3, kHeadersGiB);
}

TEST(Price, ANodeThatTwoNeedIsMadeOnce) {
  const Node a = writer("a");
  const Price price = price_on_one_node(writer("c", {writer("b0", {a}), writer("b1", {a})}));
  ASSERT_EQ(price.stages.size(), 3U);
  EXPECT_NEAR(gib(price.stages[0].written_bytes), 1, kHeadersGiB);
  EXPECT_NEAR(gib(price.stages[1].written_bytes), 2, kHeadersGiB);
}

TEST(Price, LikeTasksAreCountedWithoutBeingMade) {
  constexpr u64 kCount = u64{1} << 33;
  u64 made = 0;
  const Price price = price_on_one_node(group_node("all", Nodes::alike(kCount, [&](u64 i) {
                                                     ++made;
                                                     return writer("a" + std::to_string(i));
                                                   })));
  EXPECT_EQ(made, 2U);
  EXPECT_NEAR(gib(price.total().written_bytes) / real(kCount), 1, kHeadersGiB);
}

TEST(Rates, AProductGrowsAsTheLogarithmPastTheMeasuredSizes) {
  const Rates rates{.limb_products = {1, 2, 4}};
  EXPECT_DOUBLE_EQ(rates.product(2, 2), 2 * 2);
  EXPECT_DOUBLE_EQ(rates.product(1, 7), 4 * 4);
  EXPECT_DOUBLE_EQ(rates.product(16, 16), 16 * 8);
}

TEST(Rates, TilesAndLongProductsTakeTheExactTransform) {
  const Rates usual{.limb_products = {1, 2, 4}}, slower{.limb_products = {1, 2, 4}, .exact_factor = 2};
  EXPECT_DOUBLE_EQ(slower.product(16, 16), usual.product(16, 16));
  EXPECT_DOUBLE_EQ(slower.product(16, 16, true), 2 * usual.product(16, 16));
  EXPECT_DOUBLE_EQ(slower.product(1e9, 1e9), 2 * usual.product(1e9, 1e9));
}

TEST(Footprint, TheRanksOfANodeShareItsMemory) {
  Proposal proposal = on_nodes(4);
  proposal.settings.memory_bytes = 40 * kGiB;
  EXPECT_NO_THROW(require_fit(proposal));
  proposal.cluster.classes[0].cores = proposal.cluster.classes[0].ranks_per_node = 2;
  EXPECT_THROW(require_fit(proposal), Error);
}

TEST(Footprint, TheQuotaMustHoldThePeak) {
  Proposal proposal = on_nodes(4);
  const auto peak_bytes = static_cast<u64>(require_fit(proposal).peak.bytes);
  EXPECT_GE(peak_bytes, 2 * proposal.params.key_bytes());
  proposal.cluster.quota_bytes = peak_bytes;
  EXPECT_NO_THROW(require_fit(proposal));
  proposal.cluster.quota_bytes = peak_bytes - 1;
  EXPECT_THROW(require_fit(proposal), Error);
}

}  // namespace
}  // namespace pqrsa
