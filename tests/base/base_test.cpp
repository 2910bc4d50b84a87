#include <gtest/gtest.h>

#include <set>

#include "base/buffer.h"
#include "base/crypto.h"
#include "base/machine.h"
#include "base/threads.h"
#include "base/units.h"

namespace pqrsa {
namespace {

TEST(Units, SizesAreExactAt64Bits) {
  EXPECT_EQ(parse_size("1TiB"), u64{1} << 40);
  EXPECT_EQ(parse_size(" 1 TB "), 1'000'000'000'000U);
  EXPECT_EQ(parse_size("1.5gib"), 3 * kGiB / 2);
  EXPECT_EQ(parse_size("0.3kB"), 300U);
  EXPECT_EQ(parse_size("1_024"), kKiB);
  EXPECT_EQ(parse_count("2^31"), u64{1} << 31);
  EXPECT_EQ(parse_count("1_953_125_000"), 1'953'125'000U);
}

TEST(Units, AmbiguousOrHugeValuesAreRefused) {
  for (const char* text : {"", "1M", "1Mb", "1,5GiB", "-1MiB", "MiB", "1e6", "9999999999999999999TiB"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
  for (const char* text : {"", "2,048", "1.5", "2^64", "99999999999999999999"}) {
    EXPECT_THROW(parse_count(text), Error) << text;
  }
  for (const char* text : {"", "10", "10:00", "1hour", "m", "-5s"})
    EXPECT_THROW(parse_duration(text), Error) << text;
}

TEST(Units, Durations) {
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("10 min"), 600);
  EXPECT_EQ(parse_duration("250ms"), 0.25);
  EXPECT_EQ(parse_duration("2-01:00:30"), 2 * 86400 + 3630);
  EXPECT_EQ(format_duration(5400), "1h30m");
  EXPECT_EQ(format_size(3 * kGiB / 2), "1.50 GiB");
  EXPECT_EQ(format_count(u64{1} << 31), "2,147,483,648");
}

TEST(BlockSeal, OpensOnlyWhatWasSealedAtThatIndex) {
  BlockSeal seal(Secret::random());
  const std::vector<u8> plain(100, 7);
  std::vector<u8> sealed(100), opened(100);
  const Tag tag = seal.seal(sealed, plain, 5);
  EXPECT_NE(sealed, plain);
  EXPECT_TRUE(seal.open(opened, sealed, 5, tag));
  EXPECT_EQ(opened, plain);
  EXPECT_FALSE(seal.open(opened, sealed, 5 + (u64{1} << 32), tag));
  EXPECT_TRUE(seal.verify(plain, 6, seal.sign(plain, 6)));
  EXPECT_FALSE(seal.verify(sealed, 6, seal.sign(plain, 6)));
}

TEST(Buffer, ReuseDoesNotRaiseThePeak) {
  expect_memory(0);
  reset_peak_resident();
  const u64 before = peak_resident_bytes();
  for (const u64 mib : {8, 24, 16, 40, 12, 64, 30}) {
    Buffer<u8> buffer(mib * kMiB);
    std::ranges::fill(buffer, 1);
  }
  EXPECT_GE(peak_resident_bytes() - before, 60 * kMiB);
  EXPECT_LE(peak_resident_bytes() - before, 70 * kMiB);
}

TEST(Buffer, LongerOnesFollowInThePagesThatWereExpected) {
  expect_memory(0);
  expect_memory(80 * kMiB);
  std::set<const u8*> ends;
  for (const u64 mib : {8, 24, 64}) ends.insert(Buffer<u8>(mib * kMiB).end());
  EXPECT_EQ(ends.size(), 1U);
  expect_memory(0);
}

TEST(Buffer, WithRoomASmallerTaskKeepsThePagesAndDoesNotCountThem) {
  expect_memory(0);
  expect_memory(80 * kMiB, 200 * kMiB);
  std::ranges::fill(Buffer<u8>(64 * kMiB), 1);
  EXPECT_EQ(unneeded_memory_bytes(), 0U);
  expect_memory(10 * kMiB, 200 * kMiB);
  EXPECT_EQ(Buffer<u8>(8 * kMiB)[0], 1);
  EXPECT_EQ(unneeded_memory_bytes(), 56 * kMiB);
  expect_memory(10 * kMiB);
  EXPECT_LE(unneeded_memory_bytes(), 10 * kMiB);
  expect_memory(0);
}

TEST(Buffer, JustOverAHugePageDoesNotTakeTwo) {
  expect_memory(0);
  reset_peak_resident();
  const u64 before = peak_resident_bytes();
  std::vector<Buffer<u8>> buffers;
  for (u64 i = 0; i < 20; ++i) std::ranges::fill(buffers.emplace_back(2 * kMiB + 1), 1);
  EXPECT_LE(peak_resident_bytes() - before, 48 * kMiB);
}

TEST(Buffer, ASmallOneFillsTheHoleThatItsLikeLeft) {
  std::vector<Buffer<u8>> buffers;
  for (u64 i = 0; i < 40; ++i) std::ranges::fill(buffers.emplace_back(kMiB), 1);
  reset_peak_resident();
  const u64 before = peak_resident_bytes();
  for (u64 i = 0; i < 40; i += 2) buffers[i] = {};
  for (u64 i = 0; i < 40; i += 2) std::ranges::fill(buffers[i] = Buffer<u8>(kMiB), 1);
  EXPECT_LE(peak_resident_bytes() - before, 4 * kMiB);
}

TEST(Buffer, KeptMemoryGivesWayToSmallBuffers) {
  expect_memory(0);
  limit_memory(64 * kMiB);
  reset_peak_resident();
  const u64 before = peak_resident_bytes();
  std::ranges::fill(Buffer<u8>(60 * kMiB), 1);
  std::vector<Buffer<u8>> small;
  for (u64 i = 0; i < 40; ++i) std::ranges::fill(small.emplace_back(kMiB), 1);
  limit_memory(UINT64_MAX);
  EXPECT_LE(peak_resident_bytes() - before, 70 * kMiB);
}

TEST(Threads, AnExceptionLeavesTheLoop) {
  set_thread_count(3);
  const auto fail_at_seven = [](u64 i) {
    if (i == 7) throw WrongResult("seven");
  };
  EXPECT_THROW(parallel_for(100, fail_at_seven), WrongResult);
}

}  // namespace
}  // namespace pqrsa
