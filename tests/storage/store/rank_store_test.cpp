#include "storage/store/rank_store.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "engine/scheduling/worker_table.h"
#include "tests/support/folder.h"
#include "tests/support/simulated_wires.h"

namespace pqrsa {
namespace {

Parcel ones(u64 bytes) {
  const auto parcel = new_parcel(bytes);
  std::ranges::fill(*parcel, 1);
  return parcel;
}

u64 bytes_open_in(const fs::path& folder) {
  u64 bytes = 0;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    struct stat status {};
    if (fs::read_symlink(entry, ignored).parent_path() == fs::canonical(folder) &&
        stat(entry.path().c_str(), &status) == 0)
      bytes += 512 * static_cast<u64>(status.st_blocks);
  }
  return bytes;
}

TEST(RankStore, ParcelsThatShareBlocksGiveThemBack) {
  constexpr u64 kParcels = 1000, kBytes = 3000;
  const TestFolder folder;
  SimulatedWires wires({{.local_bytes = kGiB}}, folder.path());
  wires[0].make_room();
  for (u64 i = 0; i <= kParcels; ++i) wires[0].keep({1, i % 3, i}, ones(kBytes));
  EXPECT_GE(bytes_open_in(folder.path()), kParcels * kBytes);
  for (const u64 tile : {2, 0, 1}) wires[0].forget({1, tile, 1, 0, kParcels});
  EXPECT_LT(bytes_open_in(folder.path()), kParcels * kBytes / 10);
}

TEST(RankStore, ParcelsMoveTogetherWhenATaskNeedsTheGaps) {
  constexpr u64 kBytes = 64 * kKiB, kParcels = 512, kMemory = kParcels * kBytes;
  SimulatedWires wires({{.memory_bytes = kMemory + kParcels * kParcelIndexBytes}}, "");
  wires[0].make_room();
  for (u64 i = 0; i < kParcels; ++i) wires[0].keep({1, i % 4, i}, ones(kBytes));
  wires[0].forget({1, 1, 3});
  wires[0].make_room();
  EXPECT_EQ(slab_bytes_in_use(), kMemory);
  wires[0].make_room(kMemory / 4 * 3);
  EXPECT_EQ(slab_bytes_in_use(), kMemory / 4);
  for (u64 i = 0; i < kParcels; i += 4)
    EXPECT_EQ(std::ranges::count(*wires[0].await(wires[0].ask(0, {1, 0, i})), 1), kBytes);
}

TEST(RankStore, AnAnswerCountsOnlyFromTheRankThatWasAsked) {
  SimulatedWires wires(Fleet(3, {.memory_bytes = kGiB}), "");
  wires[1].make_room();
  wires[1].keep({}, ones(8));
  for (const u64 sender : {1, 2}) {
    wires.passes = [sender](Packet& packet) {
      if (packet.from == 1) packet.from = sender;
      return true;
    };
    EXPECT_EQ(wires[0].await(wires[0].ask(1, {})) != nullptr, sender == 1);
  }
}

TEST(TileTable, ARankThatHoldsTilesKeepsRoomForTheGapsInItsSlabs) {
  constexpr u64 kMemory = 12 * kGiB, kTile = kGiB;
  WorkerTable workers(1);
  workers.join(0, {.memory_bytes = kMemory});
  TileTable tiles(workers);
  EXPECT_TRUE(tiles.has_room(0, {.memory_bytes = kMemory}, 0));
  Task column{.exchange = ExchangeRole{.product = "p", .tile_bytes = kTile}};
  tiles.assign(0, column);
  const u64 left = kMemory - kTile - slab_slack_bytes(kMemory, false);
  for (const std::optional<ExchangeRole>& exchange : {std::optional<ExchangeRole>(), {ExchangeRole{}}}) {
    EXPECT_TRUE(tiles.has_room(0, {.memory_bytes = left, .exchange = exchange}, 0));
    EXPECT_FALSE(tiles.has_room(0, {.memory_bytes = left + 1, .exchange = exchange}, 0));
  }
}

TEST(TileTable, ARankThatHoldsTilesDoesNotSearchForPrimes) {
  WorkerTable workers(2);
  for (const u64 rank : {0, 1}) workers.join(rank, {.memory_bytes = kGiB});
  TileTable holdings(workers);
  Task tile{.exchange = ExchangeRole{"product", 0, kMiB}};
  const Task search{.fills_rank = true};
  holdings.assign(0, tile);
  EXPECT_FALSE(holdings.has_room(0, search, 0));
  EXPECT_TRUE(holdings.has_room(1, search, 0));
  holdings.close("product");
  EXPECT_TRUE(holdings.has_room(0, search, 0));
}

}  // namespace
}  // namespace pqrsa
