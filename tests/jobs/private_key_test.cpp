// The private-key operation uses every kind of step on stored integers. Here the real master runs it in each
// way that a product can go, on ranks that take turns in one thread.
#include "jobs/key_use/private_key.h"

#include <regex>

#include "arith/tuning.h"
#include "base/threads.h"
#include "engine/master.h"
#include "engine/worker.h"
#include "files/system.h"
#include "huge/doubt.h"
#include "huge/run_board.h"
#include "huge/scans.h"
#include "huge/split.h"
#include "tests/support/folder.h"
#include "tests/support/numbers.h"
#include "tests/support/simulated_wires.h"

namespace pqrsa {
namespace {

constexpr u64 kPrimes = 300, kKeyBytes = 32 * kPrimes;

struct NoSync : System {
  int fsync(int) override { return 0; }
};

const Kernel& faulty_kernel() {
  static LaneCode code = *find_kernel("auto").code;
  code.ntt.recombine = [](u8* out, u64* carry, double* const* residues, u64 count, u64 bits,
                          const NttCrt& crt) {
    find_kernel("auto").code->ntt.recombine(out, carry, residues, count, bits, crt);
    out[100] ^= 4;
  };
  static const Kernel kernel{"faulty", nullptr, &code};
  return kernel;
}

class StoredRoot : public testing::Test, public TaskContext {
 protected:
  StoredRoot() {
    use_system(&no_sync_);
    set_thread_count(1);
    tuning.crossover_limbs = 64;
    tuning.short_product_limbs = 0;
    mpz_class p = mpz_class(7) << 253;
    for (u64 i = 0; i < kPrimes; ++i) {
      do mpz_nextprime(p.get_mpz_t(), p.get_mpz_t());
      while (p % 3 != 2);
      assign(primes_.slice(4 * i, 4), limbs_of(p));
      n *= p;
    }
    workshop_.streams[kBlindingStream] = Secret::random();
    const PrimeSource source{
        params_,
        [this](PrimeRange range) { return copy_of(primes_.slice(4 * range.first, 4 * range.count)); },
        [](PrimeRange) { return u64{0}; }};
    add_private_operations(job_.operations, workshop_, source);
    add_modular_operations(job_.operations, workshop_);
    add_scan_operations(job_.operations, workshop_);
    job_.survey = [] { return std::vector<Meter>(); };
  }
  ~StoredRoot() override {
    tuning = {};
    use_system(nullptr);
  }

  // `faults` match the names of steps. The first task to write a part of each in turn gets a wrong limb.
  mpz_class root_of(const mpz_class& c, bool inverse, const Fleet& fleet, const ScratchPolicy& scratch,
                    std::deque<std::string> faults = {}) {
    FolderShelf shelf(folder_.path());
    shelf.remove(kWorkFolder);
    write_integer(workshop_.store, "work/c.h5", limbs_of(c), Pedigree{workshop_.ring.of(limbs_of(c))})
        ->publish();
    job_.limits = [&](const Fleet&) { return StoreLimits{scratch.product_bytes}; };
    job_.shares = [&](const Fleet&, bool) { return shares; };
    job_.goal = [&](const Fleet& all) {
      const KeyInfo info{params_, bit_length(limbs_of(n))};
      const PrivateKey key(graph_in_run(folder_.path(), all, {}, scratch), info);
      const PrivateKey::Root root = key.root({named("work/c.h5"), info.modulus_limbs()}, 3, inverse);
      return after({key.modulus().n().node}, after({root.value.node}, {root.check})).node;
    };
    SimulatedWires wires(fleet, folder_.path());
    std::deque<std::pair<u64, Task>> due;
    const auto send = [&](u64 rank, const Order& order) {
      wires.obey(rank, order);
      if (order.task) due.emplace_back(rank, *order.task);
    };
    Master master(job_, shelf, fleet.size(), {}, {send, [](const TimingRecord&) {}});
    for (u64 rank = 0; rank < fleet.size(); ++rank) master.receive(rank, {News::kHello, fleet[rank]}, 0);
    bool planted = false;
    for (master.step(0); !master.ending(); master.step(0)) {
      if (due.empty()) continue;
      const auto [rank, task] = due.front();
      due.pop_front();
      holder_ = &wires[rank];
      const bool plant = !planted && !faults.empty() &&
                         std::regex_match(task.name, std::regex(".*" + faults[0] + "(.d/.*-00000.h5)?"));
      if (plant) use_kernel(faulty_kernel());
      const News outcome = outcome_of(job_.operations, folder_.path(), task, *this);
      use_kernel(find_kernel("auto"));
      planted = planted || plant;
      ++tasks[task.exchange ? "exchanged" : task.operation];
      tasks_on[rank] += task.exchange ? task.exchange->tile_bytes : 0;
      if (outcome.kind != News::kDone && planted) {
        faults.pop_front();
        planted = false;
        EXPECT_TRUE(task.name.find("/check/") == std::string::npos) << "only the last check caught it";
        shelf.remove(kDoubtOfEstimates);  // So that the next fault also meets only the ordinary checks.
      }
      master.receive(rank, outcome, 0);
    }
    EXPECT_EQ(master.ending()->status, Status::kDone) << master.ending()->message;
    EXPECT_TRUE(faults.empty()) << faults[0] << (planted ? " was not caught" : " was never computed");
    for (u64 rank = 0; rank < fleet.size(); ++rank) spilled_bytes += wires[rank].traffic().spilled_bytes;
    return to_mpz(Operand(workshop_, kRootName).read(0, 4 * kPrimes + 1));
  }

  void progress(u64) override {}
  void account(const Details&) override {}
  Holder& holder() override { return *holder_; }

  mpz_class cube(const mpz_class& x) const { return x * x * x % n; }
  mpz_class random_root() const { return to_mpz(random_limbs(4 * kPrimes, 1)) % n; }

  mpz_class n = 1;
  StoreShares shares;
  std::map<std::string, u64> tasks;
  std::map<u64, u64> tasks_on;
  u64 spilled_bytes = 0;

 private:
  NoSync no_sync_;
  TestFolder folder_;
  KeyParams params_{.primes = kPrimes, .prime_bits = 256};
  Natural primes_{4 * kPrimes};
  Workshop workshop_{{folder_.path(), Secret::random(), "job"}};
  Job job_;
  Holder* holder_ = nullptr;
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

TEST_F(StoredRoot, UnequalRanksExchangeUnequalShares) {
  const Fleet fleet{rank_of(4 * kKeyBytes), rank_of(4 * kKeyBytes), rank_of(6 * kKeyBytes)};
  EXPECT_TRUE(root_of(cube(n - 1), false, fleet, {.exchange = Exchanging::kAlways}) == n - 1);
  EXPECT_EQ(tasks["tile"] + spilled_bytes, 0U);
  EXPECT_GT(tasks_on[2], tasks_on[0]);
}

TEST_F(StoredRoot, TilesGoToTheLocalDiskWhenMemoryIsFull) {
  const mpz_class x = root_of(random_root(), true, {rank_of(5 * kKeyBytes, kGiB), rank_of(2 * kKeyBytes)},
                              {.exchange = Exchanging::kAlways});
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
