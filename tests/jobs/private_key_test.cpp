// The private-key operation uses every kind of step on stored integers. Here the real master runs it in each
// way that a product can go, on ranks that take turns in one thread.
#include "jobs/key_use/private_key.h"

#include <regex>

#include "base/threads.h"
#include "engine/integers/formula.h"
#include "engine/scheduling/master.h"
#include "engine/scheduling/worker.h"
#include "math/arith/tuning.h"
#include "storage/files/system.h"
#include "tests/support/folder.h"
#include "tests/support/root_job.h"
#include "tests/support/simulated_wires.h"

namespace pqrsa {
namespace {

struct NoSync : System {
  int fsync(int) override { return 0; }
};

const Kernel& faulty_kernel() {
  static LaneFunctions code = *find_kernel("auto").code;
  code.ntt.recombine = [](u8* out, u64* carry, double* const* residues, u64 count, u64 bits,
                          const NttCrt& crt) {
    find_kernel("auto").code->ntt.recombine(out, carry, residues, count, bits, crt);
    out[100] ^= 4;
  };
  static const Kernel kernel{"faulty", nullptr, &code};
  return kernel;
}

class StoredRoot : public testing::Test, public TaskContext, TestFolder, public RootJob {
 protected:
  StoredRoot() : RootJob(path(), {}) {
    use_system(&no_sync_);
    set_thread_count(1);
    tuning.crossover_limbs = 64;
    tuning.fft_points = 0;
  }
  ~StoredRoot() override {
    tuning = {};
    use_system(nullptr);
  }

  // `faults` match the names of steps. The first task to write a part of each in turn gets a wrong limb.
  mpz_class root_of(const mpz_class& c, bool inverse, const Fleet& fleet, const ScratchPolicy& scratch,
                    std::deque<std::string> faults = {}) {
    FolderCatalog catalog(path());
    catalog.remove(kWorkFolder);
    job.limits = [&](const Fleet&) { return StoreLimits{scratch.product_bytes}; };
    job.shares = [&](const Fleet&, bool) { return shares; };
    ask_for(c, inverse, [&](const Fleet&) { return scratch; });
    SimulatedWires wires(fleet, path());
    std::deque<std::pair<u64, Task>> due;
    const auto send = [&](u64 rank, const MasterMessage& order) {
      wires.obey(rank, order);
      if (order.task) due.emplace_back(rank, *order.task);
    };
    Master master(job, catalog, fleet.size(), {}, {send, [](const TimingRecord&) {}});
    for (u64 rank = 0; rank < fleet.size(); ++rank)
      master.receive(rank, {WorkerMessage::kHello, fleet[rank]}, 0);
    bool planted = false;
    for (master.step(0); !master.ending(); master.step(0)) {
      if (due.empty()) continue;
      const auto [rank, task] = due.front();
      due.pop_front();
      rank_store_ = &wires[rank];
      const bool plant = !planted && !faults.empty() &&
                         std::regex_match(task.name, std::regex(".*" + faults[0] + "(.d/.*-00000.h5)?"));
      if (plant) use_kernel(faulty_kernel());
      const WorkerMessage outcome = outcome_of(job.operations, path(), task, *this);
      use_kernel(find_kernel("auto"));
      planted = planted || plant;
      tasks["held"] += task.holds ? 1 : 0;
      ++tasks[task.exchange ? "exchanged" : task.operation];
      tasks_on[rank] += task.exchange ? task.exchange->tile_bytes : 0;
      if (outcome.kind != WorkerMessage::kDone && planted) {
        faults.pop_front();
        planted = false;
        EXPECT_TRUE(task.name.find("/check/") == std::string::npos) << "only the last check caught it";
        catalog.remove(kDoubleCheckEstimates);  // So that the next fault also meets only the ordinary checks.
      }
      master.receive(rank, outcome, 0);
    }
    EXPECT_EQ(master.ending()->status, Status::kDone) << master.ending()->message;
    EXPECT_TRUE(faults.empty()) << faults[0] << (planted ? " was not caught" : " was never computed");
    for (u64 rank = 0; rank < fleet.size(); ++rank) spilled_bytes += wires[rank].traffic().spilled_bytes;
    return root();
  }

  void progress(u64) override {}
  void account(const Details&) override {}
  RankStore& rank_store() override { return *rank_store_; }

  StoreShares shares;
  std::map<std::string, u64> tasks;
  std::map<u64, u64> tasks_on;
  u64 spilled_bytes = 0;

 private:
  NoSync no_sync_;
  RankStore* rank_store_ = nullptr;
};

// A sum of products, a product, a middle product, a window with an addend, a square, a quotient, a rest, a
// fraction, and both ways through the trees.
const std::deque<std::string> kEveryOperation{"cofactors/09/0000.h5",
                                              "blinded.h5.1.h5.steps/product.h5",
                                              "reciprocal.h5.steps/excess.h5",
                                              "reciprocal.h5",
                                              "blinded.h5.2.h5.steps/product.h5",
                                              "blinded.h5.2.h5.steps/estimate.h5",
                                              "blinded.h5.2.h5",
                                              "fractions/09/0000.h5",
                                              "fractions/08/0000.h5",
                                              "interpolated/09/0000.h5",
                                              "lazy.h5.steps/estimate.h5"};

WorkerInfo rank_of(u64 memory_bytes, u64 local_bytes = 0) {
  return {.memory_bytes = memory_bytes, .local_bytes = local_bytes};
}

TEST_F(StoredRoot, AWrongLimbIsCaughtInEachOperationAsOneTask) {
  Fleet fleet{rank_of(24 * kKeyBytes)};
  std::deque<std::string> faults = kEveryOperation;
  std::erase_if(faults, [](const std::string& name) { return name.ends_with("excess.h5"); });
  fleet.resize(2, fleet[0]);
  EXPECT_TRUE(root_of(cube(random_root()), false, fleet, {}, faults) == random_root());
  EXPECT_EQ(tasks["tile"] + tasks["modular_product"], 0U);
}

TEST_F(StoredRoot, AWrongLimbIsCaughtInEachOperationAsTiles) {
  EXPECT_TRUE(root_of(cube(random_root()), false, {rank_of(6 * kKeyBytes)}, {}, kEveryOperation) ==
              random_root());
  EXPECT_GT(tasks["tile"], 100U);
}

TEST_F(StoredRoot, AWrongLimbIsCaughtInEachIntegerThatRanksHold) {
  shares = {.disk = 0.5};
  const Fleet fleet(2, rank_of(6 * kKeyBytes, kGiB));
  EXPECT_TRUE(root_of(cube(random_root()), false, fleet, {.exchange = ExchangePolicy::kAlways},
                      kEveryOperation) == random_root());
  EXPECT_GT(tasks["held"], 100U);
}

TEST_F(StoredRoot, UnequalRanksExchangeUnequalShares) {
  const Fleet fleet{rank_of(4 * kKeyBytes), rank_of(4 * kKeyBytes), rank_of(6 * kKeyBytes)};
  EXPECT_TRUE(root_of(cube(n - 1), false, fleet, {.exchange = ExchangePolicy::kAlways}) == n - 1);
  EXPECT_EQ(tasks["tile"] + spilled_bytes, 0U);
  EXPECT_GT(tasks_on[2], tasks_on[0]);
}

TEST_F(StoredRoot, TilesGoToTheLocalDiskWhenMemoryIsFull) {
  const mpz_class x = root_of(random_root(), true, {rank_of(5 * kKeyBytes, kGiB), rank_of(2 * kKeyBytes)},
                              {.exchange = ExchangePolicy::kAlways});
  EXPECT_TRUE(x < n && cube(x) * random_root() % n == 1);
  EXPECT_GT(spilled_bytes, 10 * kKeyBytes);
}

// A root of 1 makes each last quotient one too small.
TEST_F(StoredRoot, ProductsInPiecesAndATreeThatIsComputedAgain) {
  const ScratchPolicy tight{.product_bytes = 12 * kKeyBytes, .tree_bytes = 0, .budget_bytes = kGiB};
  EXPECT_TRUE(root_of(1, false, {rank_of(7 * kKeyBytes)}, tight) == 1);
  EXPECT_GT(tasks["sum"], 50U);
}

}  // namespace
}  // namespace pqrsa
