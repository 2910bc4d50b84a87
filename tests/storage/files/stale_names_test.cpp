// Each kind of access to a file, by a host whose names are stale or whose calls fail for a while.
#include <gtest/gtest.h>

#include "storage/store/shard.h"
#include "tests/support/folder.h"
#include "tests/support/simulated_hosts.h"

namespace pqrsa {
namespace {

constexpr double kDelay = 120, kStale = 3;

class TwoHosts : public testing::Test {
 protected:
  TwoHosts() { hosts.habits = {.least_cache_seconds = kStale, .most_cache_seconds = kStale}; }

  // This host looks at `name`, and then another makes a change.
  void behind_my_back(const std::string& name, const std::function<void()>& change) {
    hosts.move_to("this");
    seems_to_exist(dir / name);
    hosts.move_to("other");
    change();
    hosts.move_to("this");
  }

  void write(const std::string& name, const std::string& text) {
    make_folders((dir / name).parent_path());
    replace_text(dir / name, text, Access::kOwner);
  }

  void expect_short_wait(double seconds = kStale) {
    EXPECT_GE(hosts.slept(), seconds);
    EXPECT_LE(hosts.slept(), 1.25 * seconds);
  }

  const TestFolder folder;
  const fs::path dir = folder.path();
  SimulatedHosts hosts{dir, 1, kDelay};
  const Store store{dir, Secret::random(), "job", {.visibility_seconds = kDelay}};
  const std::vector<u64> limbs{1, 2, 3};
};

TEST_F(TwoHosts, AFolderThatAnotherMadeIsUsedOnceItShows) {
  behind_my_back("work/tmp", [&] { make_folders(dir / "work/tmp"); });
  write("work/tmp/job/file", "text");
  expect_short_wait();
  EXPECT_EQ(read_text(dir / "work/tmp/job/file", kKiB), "text");
}

TEST_F(TwoHosts, AFolderThatAnotherRemovedIsMadeAgain) {
  write("work/tree/old", "");
  behind_my_back("work/tree", [&] { remove_tree(dir / "work"); });
  write_shard(store, "work/tree/a.h5", limbs, {})->publish();
  EXPECT_EQ(ShardReader(store, "work/tree/a.h5").read_all(), limbs);
  expect_short_wait();
}

TEST_F(TwoHosts, AFileThatSeemsMissingIsRead) {
  behind_my_back("key.sec", [&] { write("key.sec", "new"); });
  EXPECT_FALSE(seems_to_exist(dir / "key.sec"));
  EXPECT_EQ(read_note(dir / "key.sec"), "new");
  expect_short_wait();
}

TEST_F(TwoHosts, AFileThatSeemsPresentIsNotReadAndCanBePublished) {
  write("STOP", "old");
  behind_my_back("STOP", [&] { remove_tree(dir / "STOP"); });
  EXPECT_TRUE(seems_to_exist(dir / "STOP"));
  EXPECT_TRUE(publish_text(dir / "STOP", "new", Access::kOwner));
  expect_short_wait();
  behind_my_back("STOP", [&] { fs::remove(dir / "STOP"); });
  EXPECT_EQ(read_note(dir / "STOP"), std::nullopt);
}

TEST_F(TwoHosts, AReplacedFileIsReadAsItIsNow) {
  write("message", "old");
  behind_my_back("message", [&] { write("message", "new"); });
  EXPECT_EQ(read_text(dir / "message", kKiB), "new");
  expect_short_wait();
}

TEST_F(TwoHosts, TheFirstPublicationWinsAndTheLoserSeesIt) {
  behind_my_back("run.json", [&] { write("run.json", "first"); });
  EXPECT_FALSE(publish_text(dir / "run.json", "second", Access::kOwner));
  EXPECT_TRUE(seems_to_exist(dir / "run.json"));
  EXPECT_EQ(read_text(dir / "run.json", kKiB), "first");
}

TEST_F(TwoHosts, AFileThatIsReallyMissingCostsNoWait) {
  const TrustInListings trust(true);
  EXPECT_FALSE(file_exists(dir / "no/such/file"));
  EXPECT_EQ(read_note(dir / "nothing"), std::nullopt);
  EXPECT_THROW(ShardReader(store, "work/a.h5"), BadShard);
  EXPECT_EQ(hosts.slept(), 0);
}

TEST_F(TwoHosts, AShardIsAwaitedWhereListingsAreStaleToo) {
  hosts.habits.caches_listings = true;
  hosts.move_to("this");
  list_folder(dir);
  behind_my_back("a.h5", [&] { write_shard(store, "a.h5", limbs, {})->publish(); });
  EXPECT_EQ(ShardReader(store, "a.h5").read_all(), limbs);
  expect_short_wait();
}

TEST_F(TwoHosts, RemovingAFolderTakesWhatDoesNotShowYet) {
  write("work/old", "");
  behind_my_back("work/secret", [&] { write("work/secret", "text"); });
  remove_tree(dir / "work");
  EXPECT_FALSE(fs::exists(dir / "work"));
}

TEST_F(TwoHosts, PublishingNeedsNoLinkAcrossFoldersAndBelievesNoFalseFailure) {
  hosts.habits.links_across_folders = false;
  hosts.habits.false_failure_share = 1;
  write_shard(store, "work/tree/a.h5", limbs, {})->publish();
  write_shard(store, "work/tree/a.h5", std::vector<u64>{4}, {})->publish();
  EXPECT_EQ(ShardReader(store, "work/tree/a.h5").read_all(), limbs);
  EXPECT_EQ(list_folder(dir / "work/tree").size(), 1);
  EXPECT_TRUE(publish_text(dir / "note", "text", Access::kOwner));
  EXPECT_GT(hosts.counts["links across folders"], 0);
}

TEST_F(TwoHosts, AnOutageIsWaitedOutAndIsNoDamage) {
  write_shard(store, "a.h5", limbs, {})->publish();
  for (const int code : {EIO, ESTALE}) {
    hosts.move_to(std::to_string(code));
    const ShardReader reader(store, "a.h5");
    hosts.begin_outage(10, code);
    EXPECT_EQ(reader.read_all(), limbs);
    expect_short_wait(10);
    hosts.begin_outage(10, code);
    EXPECT_EQ(ShardReader(store, "a.h5").read_all(), limbs);
  }
}

TEST_F(TwoHosts, ALastingOutageIsReportedAsItself) {
  write_shard(store, "a.h5", limbs, {})->publish();
  const ShardReader reader(store, "a.h5");
  hosts.begin_outage(1e9, EIO);
  EXPECT_THROW(reader.read_all(), FileError);
  expect_short_wait(kDelay);
}

TEST_F(TwoHosts, AWriteThatIsLostIsMadeAgainFromItsStart) {
  hosts.habits = {.outage_share = 0.1, .outage_seconds = 0.01};
  for (int i = 0; i < 100; ++i) {
    write("note", std::to_string(i));
    ASSERT_EQ(read_text(dir / "note", kKiB), std::to_string(i));
  }
  EXPECT_GT(hosts.counts["lost writes"], 0);
}

}  // namespace
}  // namespace pqrsa
