// Seeded schedules of faults. The masters, leases, tasks and files are the real ones; the clock and the order
// of events are simulated, so a seed replays if TMPDIR never reuses an inode's number, as /dev/shm does not.
// PQRSA_SIMULATE=full runs 1,000, and PQRSA_SIMULATE=N only seed N.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "base/json.h"
#include "base/threads.h"
#include "engine/job_status.h"
#include "engine/master.h"
#include "engine/worker.h"
#include "jobs/keygen/keygen.h"
#include "jobs/keygen/prime_source.h"
#include "jobs/scratch.h"
#include "tests/support/folder.h"
#include "tests/support/seeded_randomness.h"
#include "tests/support/simulated_hosts.h"
#include "tests/support/simulated_wires.h"

namespace pqrsa {
namespace {

constexpr double kTick = 5;
constexpr MasterOptions kOptions{.visibility_seconds = 60,
                                 .task_seconds = 100,
                                 .hang_seconds = 200,
                                 .lease_seconds = 90,
                                 .idle_seconds = 150};

using Counts = std::map<std::string, u64>;

std::string host_of(const std::string& job, u64 rank) { return fmt::format("{}-{}", job, rank); }

struct World {
  std::mt19937_64 random;
  Counts& counts;
  fs::path dir;
  SimulatedHosts& hosts;
  double& now = hosts.seconds;
  bool torn = false, exchanges = false;
  u64 lost_before = counts["lost writes"];

  bool chance(double share) { return std::uniform_real_distribution()(random) < share; }
  double up_to(double most) { return most * std::uniform_real_distribution()(random); }
  bool happens(const char* fault, double share) { return chance(share) && ++counts[fault] != 0; }
};

class WatchedShelf : public FolderShelf {
 public:
  explicit WatchedShelf(World& world) : FolderShelf(world.dir), world_(world) {}

  void set_aside(const std::string& name) override {
    // A lost write empties its file, and a part file is shared by many tasks.
    EXPECT_TRUE(world_.torn ||
                (name.ends_with("part.h5") && world_.counts["lost writes"] > world_.lost_before))
        << name << " was taken for damaged";
    FolderShelf::set_aside(name);
  }

 private:
  World& world_;
};

struct Killed {};

// Of unequal ranks, some with a local disk.
Fleet fleet_for(World& world, const std::string& id, u64 memory_bytes) {
  Fleet fleet(world.exchanges ? 2 + world.random() % 2 : 1 + world.random() % 3);
  for (u64 rank = 0; rank < fleet.size(); ++rank) {
    fleet[rank] = {.host = host_of(id, rank),
                   .memory_bytes = memory_bytes + rank * memory_bytes / 4,
                   .local_bytes = world.chance(world.exchanges ? 0.9 : 0.5) ? kGiB : 0};
  }
  return fleet;
}

// A job of a few workers, on a host each. Each performs its task at the moment when that is due to end.
class SimulatedJob : public TaskContext {
 public:
  SimulatedJob(World& world, const Job& job, const std::string& id, u64 memory_bytes)
      : world_(world),
        job_(job),
        id_(id),
        shelf_(world),
        leases_(world.dir, id, kOptions.lease_seconds),
        fleet_(fleet_for(world, id, memory_bytes)),
        wires_(fleet_, world.happens("failing local disks", 0.2) ? world.dir / "none" : world.dir),
        workers_(fleet_.size()),
        started_(world.now),
        skew_(world.happens("skewed clocks", 0.4) ? world.up_to(2e5) - 1e5 : 0),
        master_(job, shelf_, workers_.size(), kOptions,
                {.send = std::bind_front(&SimulatedJob::deliver, this),
                 .record = [](const TimingRecord&) {},
                 .leases = &leases_}) {
    make_folders(world.dir / kJobsFolder);
    wires_.passes = [this](Packet& packet) {
      if (stormy_ && packet.bytes && packet.bytes->size() != 0 && world_.happens("damaged parcels", 0.004)) {
        const auto damaged = std::const_pointer_cast<ParcelBytes>(parcel_of(*packet.bytes));
        *damaged->begin() ^= 1;
        packet.bytes = damaged;
      }
      return !stormy_ || !world_.happens("lost parcels", 0.004);
    };
    for (u64 rank = 0; rank < workers_.size(); ++rank) tell(rank, {News::kHello, fleet_[rank]});
  }

  void freeze() { frozen_until_ = world_.now + world_.up_to(5 * kOptions.lease_seconds); }

  // Returns how the job ended, if it has.
  std::optional<Status> tick(bool stormy) {
    if (world_.now < frozen_until_) return std::nullopt;
    stormy_ = stormy;
    world_.hosts.move_to(host_of(id_, 0));
    beat(true);
    for (u64 rank = 0; rank < workers_.size(); ++rank) work(rank);
    master_.step(age());
    if (!master_.ending()) return std::nullopt;
    if (master_.ending()->status == Status::kDone) shelf_.remove(kWorkFolder);
    leases_.release_all();
    beat(false);
    return master_.ending()->status;
  }

  Holder& holder() override { return *holder_; }
  void progress(u64) override {}
  void account(const Details&) override {
    if (stormy_ && world_.happens("kills before publishing", 0.02)) throw Killed();
  }

 private:
  struct Worker {
    std::optional<Task> task;
    double due = 0, hung_until = 0;
  };

  double age() const { return world_.now - started_; }
  void tell(u64 rank, const News& news) { master_.receive(rank, news, age()); }

  void beat(bool running) {
    post_job_status(world_.dir, {.id = id_,
                                 .updated = unix_seconds() + skew_,
                                 .seconds = age(),
                                 .beat_seconds = kTick,
                                 .lease_seconds = kOptions.lease_seconds,
                                 .running = running,
                                 .meters = {{}}});
  }

  // A cancelled task runs on, as one that is past its last look at the flag does.
  void deliver(u64 rank, const Order& order) {
    wires_.obey(rank, order);
    if (!order.task) return;
    workers_[rank] = {order.task, world_.now + world_.up_to(20)};
    if (stormy_ && world_.happens("hung workers", 0.02))
      workers_[rank].hung_until = world_.now + world_.up_to(3 * kOptions.hang_seconds);
  }

  void work(u64 rank) {
    Worker& worker = workers_[rank];
    if (!worker.task || world_.now < worker.hung_until) return;
    if (world_.now < worker.due) return tell(rank, {News::kPulse});
    const Task task = *std::exchange(worker.task, std::nullopt);
    world_.hosts.move_to(host_of(id_, rank));
    holder_ = &wires_[rank];
    if (task.operation == "tile") ++world_.counts[task.exchange ? "exchanged tiles" : "tiles in files"];
    const News outcome = outcome_of(job_.operations, world_.dir, task, *this);
    world_.hosts.move_to(host_of(id_, 0));
    tell(rank, outcome);
  }

  World& world_;
  const Job& job_;
  std::string id_;
  WatchedShelf shelf_;
  Leases leases_;
  Fleet fleet_;
  SimulatedWires wires_;
  Holder* holder_ = nullptr;
  std::vector<Worker> workers_;
  double started_, skew_, frozen_until_ = 0;
  bool stormy_ = false;
  Master master_;
};

void tear_a_shard(World& world) {
  std::vector<fs::path> shards;
  for (const auto& entry : fs::recursive_directory_iterator(world.dir)) {
    if (entry.path().extension() == ".h5" && entry.path().parent_path().filename() != "damaged")
      shards.push_back(entry.path());
  }
  std::ranges::sort(shards);
  if (shards.empty() || !world.happens("torn writes", 1)) return;
  world.torn = true;
  const fs::path& path = shards[world.random() % shards.size()];
  fs::resize_file(path, static_cast<u64>(world.up_to(real(fs::file_size(path)))));
}

void expect_right_key(const fs::path& dir, const KeyParams& params, const Secret& seed) {
  StreamReader reader(Streams::of(seed, params));
  const Natural stored =
      PrimeSource::from_key(std::make_shared<const SecretKey>(SecretKey::open(dir / kSecretKeyFile)), seed)
          .primes({0, params.primes});
  Natural prime(params.prime_limbs()), modulus(params.product_limbs(params.primes));
  mpz_class expected = 1;
  for (u64 i = 0; i < params.primes; ++i) {
    reader.read_next_prime_vartime(prime, i, 0);
    ASSERT_EQ(compare(prime, stored.slice(i * prime.size(), prime.size())), 0);
    expected *= to_mpz(prime);
  }
  PublicKey::open(dir / kPublicKeyFile).modulus.read(writable_bytes_of(modulus), 0);
  EXPECT_EQ(to_mpz(modulus), expected);
}

void run_schedule(u64 number, Counts& counts) {
  const TestFolder folder;
  const SeededRandomness randomness(number);
  SimulatedHosts hosts(folder.path(), number, kOptions.visibility_seconds);
  World world{std::mt19937_64(number), counts, folder.path(), hosts};
  world.exchanges = number % 4 == 2;
  const bool tiled = number % 2 == 0 || number % 8 == 5, bounded = number % 4 == 1;
  const KeyParams params{.primes = (tiled ? 300 : 9) + world.random() % 20, .prime_bits = 256};
  const Settings settings{
      .memory_bytes = kMiB,
      .visibility_seconds = kOptions.visibility_seconds,
      .scratch_bytes = bounded ? ScratchNeed::of_keygen(params).least_bytes() * (1 + number % 3) : 0,
      .batch_parts = 1 + number % 2,
      .batch_primes = tiled ? 128U : 4U,
      .stored_level = tiled ? 7U : 2U,
      .segment_bytes = tiled ? 4096U : 256U};
  publish_text(world.dir / "key.seed", fmt::format("1{:063x}", number), Access::kOwner);
  const TrustedRun run = *TrustedRun::create(world.dir, keygen_manifest(params, settings),
                                             {.makes_key = true, .dummy = params.dummy});
  const Job job = keygen_job({run, settings, "simulated"});

  std::list<SimulatedJob> jobs;
  const double storm_ends = world.exchanges ? 3000 : world.up_to(tiled ? 1500 : 600);
  const bool tearing = number % 3 != 1;
  hosts.habits = {.most_cache_seconds = kOptions.visibility_seconds,
                  .caches_listings = world.happens("stale listings", 0.3),
                  .links_across_folders = world.chance(0.7),
                  .outage_seconds = 10,
                  .false_failure_share = 0.05};
  u64 started = 0;
  // Jobs that are still frozen when the key is done must wake, and do no harm.
  for (bool done = false; !done || !jobs.empty(); world.now += kTick) {
    // In the least scratch, jobs that share a run wait out a delay for each of a product's many pieces.
    ASSERT_LT(world.now, storm_ends + 3e4) << "the run is stuck";
    const bool stormy = world.now < storm_ends;
    if (jobs.empty() || (stormy && !done && jobs.size() < 4 && world.happens("duplicate masters", 0.08))) {
      const std::string id = fmt::format("job{}", started++);
      hosts.move_to(host_of(id, 0));
      const u64 tight_bytes = world.exchanges ? 32 * kKiB : 48 * kKiB << world.random() % 2;
      jobs.emplace_back(world, job, id, tiled ? tight_bytes : kGiB);
    }
    hosts.habits.outage_share = stormy ? 0.002 : 0;
    if (stormy && tearing && world.chance(0.04)) tear_a_shard(world);
    if (stormy && world.happens("purges", 0.004)) fs::remove_all(world.dir / kWorkFolder);
    jobs.remove_if([&](SimulatedJob& each) {
      if (stormy && world.happens("kills", 0.02)) return true;
      if (stormy && world.happens("frozen jobs", 0.01)) each.freeze();
      try {
        const std::optional<Status> status = each.tick(stormy);
        done = done || status == Status::kDone;
        EXPECT_TRUE(status != Status::kRejected && status != Status::kUsage);
        return status.has_value();
      } catch (const Killed&) {
        return true;
      }
    });
  }
  counts["jobs"] += started;
  for (const auto& [fault, count] : hosts.counts) counts[fault] += count;
  hosts.move_to("user");
  expect_right_key(world.dir, params, run.secret());
}

TEST(FaultSchedules, EachEndsInTheRightKey) {
  const std::string asked = environment("PQRSA_SIMULATE").value_or("");
  const bool one = !asked.empty() && asked != "full";
  const u64 first = one ? std::stoull(asked) : 0, count = one ? 1 : (asked.empty() ? 24 : 1000);
  set_thread_count(1);
  Counts counts;
  for (u64 number = first; number < first + count && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("PQRSA_SIMULATE={}", number));
    ASSERT_NO_THROW(run_schedule(number, counts));
    ++counts["schedules"];
  }
  for (const char* fault : {"kills", "torn writes", "names that seem missing", "names that seem present",
                            "stale listings", "outages", "false failures", "links across folders",
                            "skewed clocks", "duplicate masters", "frozen jobs", "hung workers",
                            "exchanged tiles", "tiles in files", "damaged parcels", "lost parcels"})
    EXPECT_TRUE(one || counts[fault] > 0) << fault;
  fmt::print("{}\n", to_text(counts));
}

}  // namespace
}  // namespace pqrsa
