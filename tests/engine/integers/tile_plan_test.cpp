// Index arithmetic at full size, without the data.
#include "engine/integers/tile_plan.h"

#include <gtest/gtest.h>

namespace pqrsa {
namespace {

void expect_exact_cover(const TilePlan& plan) {
  const SegmentLayout layout = plan.layout();
  u64 limbs = 0, lines = 0;
  for (u64 segment = 0; segment < layout.segments; ++segment) limbs += layout.limbs_of_segment(segment);
  EXPECT_EQ(limbs, plan.sizes.product_limbs);
  if (plan.chunk_limbs != 0) return;
  for (u64 task = 0; task < plan.tasks(Pass::kRows); ++task) lines += plan.lines_of(task).count;
  EXPECT_EQ(lines, kNttMostPrimes * plan.matrix.used_rows);
  EXPECT_EQ(u128{plan.blocks()} * layout.run_limbs * kLimbBits,
            u128{plan.matrix.row_values} * plan.matrix.digit_bits);
  EXPECT_GE(plan.matrix.used_rows * plan.blocks(), layout.runs());
  EXPECT_LE(plan.matrix.length(), u64{1} << kNttMostLog2);
  EXPECT_TRUE(coefficients_fit(4, plan.matrix.digit_bits,
                               ceil_div(plan.sizes.short_limbs * kLimbBits, plan.matrix.digit_bits)));
}

TEST(TilePlan, CoversProductsOf2To43And2To45Bits) {
  for (const u64 limbs : {(u64{1} << 37) - 12'345, u64{1} << 37, u64{1} << 39}) {
    for (const u64 memory : {8 * kGiB, 100 * kGiB, kTiB}) {
      const TilePlan plan = TilePlan::choose({limbs - limbs / 2, limbs / 2, limbs}, memory).value();
      expect_exact_cover(plan);
      EXPECT_LE(plan.memory_bytes(), memory);
      EXPECT_GT(plan.scratch_bytes(), 6 * limbs * kLimbBytes);
      EXPECT_LT(plan.scratch_bytes(), 8.1 * real(limbs * kLimbBytes));
      EXPECT_EQ(Document(plan).as<TilePlan>().digest(), plan.digest());
    }
  }
}

TEST(TilePlan, AShortOperandNeedsNoTiles) {
  const u64 long_limbs = u64{1} << 37, short_limbs = kMiB / kLimbBytes;
  const TilePlan plan = TilePlan::choose({long_limbs, short_limbs, long_limbs + short_limbs}, kGiB).value();
  expect_exact_cover(plan);
  EXPECT_EQ(plan.all_tasks(), plan.tasks(Pass::kRuns));
  EXPECT_LE(plan.memory_bytes(), kGiB);
}

TEST(TilePlan, TooLittleMemoryIsRefused) {
  const u64 half = u64{1} << 36, least = least_memory_for_tiles(half, half);
  EXPECT_FALSE(TilePlan::choose({half, half, 2 * half}, least / 4));
  EXPECT_TRUE(TilePlan::choose({half, half, 2 * half}, least));
}

}  // namespace
}  // namespace pqrsa
