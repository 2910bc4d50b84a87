#include <gtest/gtest.h>

#include "storage/run/trusted.h"
#include "storage/run/upgrade.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

struct Numbered {
  u64 number = 0;
};
PQRSA_RECORD(Numbered, number)

class Runs : public testing::Test {
 protected:
  TrustedRun create() {
    return TrustedRun::create(dir_, {.job = "test", .params = Numbered{7}}, source_).value();
  }
  TrustedRun reopen() { return TrustedRun::open(RunView::open(dir_), source_); }

  TestFolder folder_;
  fs::path dir_ = folder_.path() / "run", out_ = folder_.path() / "out";
  RunTraits source_{.outputs = {out_}};
};

TEST_F(Runs, OnlyTheFirstJobCreatesOneAndTheOthersGetItsSecret) {
  const TrustedRun run = create();
  EXPECT_FALSE(TrustedRun::create(dir_, {.job = "other"}, source_));
  EXPECT_EQ(reopen().secret().bytes, run.secret().bytes);
  EXPECT_NO_THROW(run.require_same_work({.job = "test", .params = Numbered{7}}));
  EXPECT_THROW(run.require_same_work({.job = "test", .params = Numbered{8}}), Error);
  EXPECT_THROW(run.require_same_work({.job = "other", .params = Numbered{7}}), Error);
}

TEST_F(Runs, AnEditedManifestCanBeViewedButIsNotTrusted) {
  Manifest edited = create().manifest();
  edited.params = Numbered{8};
  replace_text(dir_ / kManifestFile, edited.text(), Access::kOwner);
  EXPECT_EQ(RunView::open(dir_).manifest().params.as<Numbered>().number, 8U);
  EXPECT_THROW(reopen(), Error);
}

TEST_F(Runs, AFinishedOneForgetsItsSecretAndKnowsItsOutputs) {
  const TrustedRun run = create();
  make_folders(dir_ / kJobsFolder);
  replace_text(out_, "result", Access::kOwner);
  run.mark_finished();
  clean_up(run, Lifetime::kKept, Status::kDone, true);
  EXPECT_FALSE(file_exists(dir_ / kRunSeedFile));
  EXPECT_THROW(reopen().secret(), Error);
  EXPECT_TRUE(reopen().finished() && reopen().has_its_outputs());
  replace_text(out_, "another", Access::kOwner);
  EXPECT_FALSE(reopen().has_its_outputs());
}

TEST_F(Runs, AStoppedOneIsKeptUnlessItIsTemporary) {
  const TrustedRun run = create();
  clean_up(run, Lifetime::kDisposable, Status::kStopped, false);
  EXPECT_EQ(reopen().secret().bytes, run.secret().bytes);
  clean_up(run, Lifetime::kTemporary, Status::kStopped, false);
  EXPECT_FALSE(file_exists(dir_));
}

TEST_F(Runs, OneOfTheFirstReleaseKeepsNoHarmfulSettingThatIsNotGivenAgain) {
  Manifest old = create().manifest();
  old.format = kUnsignedRunFormat;
  while (!old.began_unsigned()) old.id.pop_back();
  old.settings = {{"seal", "false"}, {"task_time", "1m"}};
  replace_text(dir_ / kManifestFile, old.text(), Access::kOwner);
  EXPECT_THROW(reopen(), Error);
  EXPECT_THROW(upgrade_run(RunView::open(dir_), source_, Adoption::kNone, {}), Error);
  upgrade_run(RunView::open(dir_), source_, Adoption::kCommand, {{"hang_time", "2m"}});
  EXPECT_EQ(reopen().manifest().settings, (StoredSettings{{"hang_time", "2m"}, {"task_time", "1m"}}));
}

}  // namespace
}  // namespace pqrsa
