// What one searching job asks of the filesystem while others share its run, in virtual time.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <deque>
#include <fstream>

#include "base/clock.h"
#include "base/json.h"
#include "base/machine.h"
#include "engine/scheduling/reporter.h"
#include "jobs/keygen/keygen.h"
#include "storage/files/system.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

thread_local u64 calls = 0;

struct CountingSystem : System {
  int stat(struct stat& status, const fs::path& path, bool follow) override {
    return ++calls, System::stat(status, path, follow);
  }
  int list(std::vector<FolderEntry>& entries, const fs::path& folder) override {
    return ++calls, System::list(entries, folder);
  }
  int readlink(std::string& target, const fs::path& path) override {
    return ++calls, System::readlink(target, path);
  }
  int open(const fs::path& path, int flags, mode_t mode) override {
    return ++calls, System::open(path, flags, mode);
  }
  int symlink(const std::string& target, const fs::path& path) override {
    return ++calls, System::symlink(target, path);
  }
};

constexpr MasterOptions kOptions{.visibility_seconds = 60, .hang_seconds = 1e6, .lease_seconds = 300};

// Of one rank. A search takes five minutes, and leaves an empty file.
class OneJob {
 public:
  OneJob(const Job& job, const fs::path& dir, const std::string& id)
      : dir_(dir),
        catalog_(dir),
        leases_(dir, id, kOptions.lease_seconds),
        run_progress_(
            job, [](const Fleet&) { return ProgressWeights(); }, dir, id),
        master_(job, catalog_, 1, kOptions,
                {.send = [this](u64, const MasterMessage& order) { task_ = order.task; },
                 .record = [](const TimingRecord&) {},
                 .leases = &leases_}),
        reporter_(leases_, run_progress_, {.id = id, .started = unix_seconds()}, kOptions, master_) {
    master_.receive(0, {WorkerMessage::kHello, WorkerInfo{.host = id, .memory_bytes = 64 * kGiB}}, 0);
  }

  u64 searches = 0;

  void step(double now) {
    if (task_ && now >= began_ + (task_->operation == "search" ? 300 : 10)) {
      searches += task_->operation == "search" ? 1 : 0;
      fs::create_directories((dir_ / task_->name).parent_path());
      std::ofstream(dir_ / std::exchange(task_, {})->name).flush();
      master_.receive(0, {WorkerMessage::kDone}, now);
    }
    if (!task_) began_ = now;
    reporter_.step(now);
    master_.step(now);
  }

 private:
  fs::path dir_;
  FolderCatalog catalog_;
  Leases leases_;
  RunProgress run_progress_;
  std::optional<Task> task_;
  Master master_;
  Reporter reporter_;
  double began_ = 0;
};

double calls_a_second(u64 count, double seconds) {
  constexpr double kStart = 600, kStep = 4;
  const TestFolder folder;
  const Manifest manifest = keygen_manifest({.primes = u64{1} << 31}, {});
  const Job job = keygen_job({*TrustedRun::create(folder.path(), manifest, {.makes_key = true}), {}, "job"});
  make_folders(folder.path() / kJobsFolder);
  static CountingSystem counting;
  use_system(&counting);
  std::deque<OneJob> jobs;
  for (u64 i = 0; i < count; ++i) jobs.emplace_back(job, folder.path(), fmt::format("job{:03}", i));
  for (double now = 0; now < kStart + seconds; now += kStep) {
    if (now == kStart) calls = 0;
    for (OneJob& each : jobs) each.step(now);
  }
  use_system(nullptr);
  for (const OneJob& each : jobs) EXPECT_GE(real(each.searches), seconds / 400);
  return real(calls) / real(count) / seconds;
}

TEST(ManyJobs, EachAsksNoMoreOfTheFilesystemThanAmongAFew) {
  const bool full = environment("PQRSA_SIMULATE") == "full";
  Json rates;
  for (const u64 count : full ? std::vector<u64>{8, 32, 100, 300} : std::vector<u64>{8, 48}) {
    rates[std::to_string(count)] = calls_a_second(count, full ? 3600 : 600);
    EXPECT_LT(rates[std::to_string(count)].get<double>(), 1.5 * rates["8"].get<double>());
  }
  fmt::print("{}\n", to_text(rates));
}

}  // namespace
}  // namespace pqrsa
