// Seeded schedules of faults. The masters, leases, tasks and files are the real ones; the clock and the order
// of events are simulated, so a seed replays if TMPDIR never reuses an inode's number, as /dev/shm does not.
// PQRSA_SIMULATE=full runs 1,000, N only seed N, and N-M those up to M.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/clock.h"
#include "base/json.h"
#include "base/threads.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/master.h"
#include "engine/scheduling/worker.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/keygen/keygen.h"
#include "jobs/scratch.h"
#include "tests/support/folder.h"
#include "tests/support/root_job.h"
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
                                 .idle_seconds = 150,
                                 .checkpoint_seconds = 60};

using Counts = std::map<std::string, u64>;

std::string host_of(const std::string& job, u64 rank) { return fmt::format("{}-{}", job, rank); }

struct World {
  std::mt19937_64 random;
  Counts& counts;
  fs::path dir;
  SimulatedHosts& hosts;
  double& now = hosts.seconds;
  bool torn = false, purged = false, exchanges = false, needs_disks = false;

  bool chance(double share) { return std::uniform_real_distribution()(random) < share; }
  double up_to(double most) { return most * std::uniform_real_distribution()(random); }
  bool happens(const char* fault, double share) { return chance(share) && ++counts[fault] != 0; }
};

class WatchedCatalog : public FolderCatalog {
 public:
  explicit WatchedCatalog(World& world) : FolderCatalog(world.dir), world_(world) {}

  void set_aside(const std::string& name) override {
    // A lost write empties its file, and a part file is shared by many tasks.
    // A purge may come between the saving of an integer's parts and of its head.
    EXPECT_TRUE(world_.torn || (world_.purged && head_of(name).empty()) ||
                (name.ends_with("part.h5") && world_.hosts.counts.contains("lost writes")))
        << name << " was taken for damaged";
    FolderCatalog::set_aside(name);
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
                   .local_bytes = world.needs_disks || world.chance(world.exchanges ? 0.9 : 0.5) ? kGiB : 0};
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
        catalog_(world),
        leases_(world.dir, id, kOptions.lease_seconds),
        fleet_(fleet_for(world, id, memory_bytes)),
        wires_(fleet_, world.happens("failing local disks", world.needs_disks ? 0.05 : 0.2)
                           ? world.dir / "none"
                           : world.dir),
        workers_(fleet_.size()),
        started_(world.now),
        skew_(world.happens("skewed clocks", 0.4) ? world.up_to(2e5) - 1e5 : 0),
        master_(job, catalog_, workers_.size(), kOptions,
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
    for (u64 rank = 0; rank < workers_.size(); ++rank) tell(rank, {WorkerMessage::kHello, fleet_[rank]});
  }

  void freeze() { frozen_until_ = world_.now + world_.up_to(5 * kOptions.lease_seconds); }

  // Returns how the job ended, if it has.
  std::optional<Status> tick(bool stormy, const std::function<bool()>& finish) {
    if (world_.now < frozen_until_) return std::nullopt;
    stormy_ = stormy;
    world_.hosts.move_to(host_of(id_, 0));
    beat(true);
    for (u64 rank = 0; rank < workers_.size(); ++rank) work(rank);
    if (stormy && !held_.empty() && world_.chance(0.03)) spoil_a_held_shard();
    if (stormy && world_.happens("signals", 0.005)) master_.stop("a signal");
    try {
      master_.step(age());
    } catch (const FileError& error) {  // The folder of a plan may still seem to be there.
      if (!world_.purged) throw;
      master_.end(Ending::of(error));
    }
    if (!master_.ending()) return std::nullopt;
    world_.counts["checkpoints"] += master_.checkpoints();
    if (master_.ending()->status == Status::kDone && finish()) catalog_.remove(kWorkFolder);
    leases_.release_all();
    beat(false);
    return master_.ending()->status;
  }

  RankStore& rank_store() override { return *rank_store_; }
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
  void tell(u64 rank, const WorkerMessage& news) { master_.receive(rank, news, age()); }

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
  void deliver(u64 rank, const MasterMessage& order) {
    wires_.obey(rank, order);
    if (!order.task) return;
    workers_[rank] = {order.task, world_.now + world_.up_to(20)};
    if (stormy_ && world_.happens("hung workers", 0.02))
      workers_[rank].hung_until = world_.now + world_.up_to(3 * kOptions.hang_seconds);
  }

  void work(u64 rank) {
    Worker& worker = workers_[rank];
    if (!worker.task || world_.now < worker.hung_until) return;
    if (world_.now < worker.due) return tell(rank, {WorkerMessage::kPulse});
    const Task task = *std::exchange(worker.task, std::nullopt);
    world_.hosts.move_to(host_of(id_, rank));
    rank_store_ = &wires_[rank];
    if (task.operation == "tile") ++world_.counts[task.exchange ? "exchanged tiles" : "tiles in files"];
    const WorkerMessage outcome = outcome_of(job_.operations, world_.dir, task, *this);
    world_.hosts.move_to(host_of(id_, 0));
    if (outcome.made) held_.insert(held_.end(), outcome.made->begin(), outcome.made->end());
    tell(rank, outcome);
  }

  void spoil_a_held_shard() {
    const auto fetch_of = [&](const HeldShard& each) {
      return wires_[each.rank].await(wires_[each.rank].ask(each.rank, {kShardGroup, each.id, 0}));
    };
    std::erase_if(held_, [&](const HeldShard& each) { return fetch_of(each)->size() == 0; });
    if (held_.empty()) return;
    const HeldShard& shard = held_[world_.random() % held_.size()];
    RankStore& holder = wires_[shard.rank];
    const Parcel parcel = fetch_of(shard);
    const bool in_memory = parcel == fetch_of(shard);
    if (world_.happens(in_memory ? "shards lost from memory" : "shards lost from disks", 0.5))
      return holder.forget({kShardGroup, shard.id, 1});
    ++world_.counts[in_memory ? "shards damaged in memory" : "shards damaged on disks"];
    *std::const_pointer_cast<ParcelBytes>(parcel)->begin() ^= 1;
    if (in_memory) return;
    holder.forget({kShardGroup, shard.id, 1, 0, 1});
    holder.keep({kShardGroup, shard.id, 0}, parcel);
  }

  World& world_;
  const Job& job_;
  std::string id_;
  WatchedCatalog catalog_;
  Leases leases_;
  Fleet fleet_;
  SimulatedWires wires_;
  RankStore* rank_store_ = nullptr;
  std::vector<Worker> workers_;
  std::vector<HeldShard> held_;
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

// Runs jobs through a storm, and until `finish` has returned true.
void run_jobs(World& world, const Job& job, double storm_ends, bool tearing,
              const std::function<u64()>& memory_bytes, const std::function<bool()>& finish) {
  SimulatedHosts& hosts = world.hosts;
  std::list<SimulatedJob> jobs;
  hosts.habits = {.most_cache_seconds = kOptions.visibility_seconds,
                  .caches_listings = world.happens("stale listings", 0.3),
                  .links_across_folders = world.chance(0.7),
                  .outage_seconds = 10,
                  .false_failure_share = 0.05};
  u64 started = 0;
  // Jobs that are still frozen when the key is done must wake, and do no harm.
  for (bool done = false; !done || !jobs.empty(); world.now += kTick) {
    ASSERT_LT(world.now, storm_ends + 3e4) << "the run is stuck";
    const bool stormy = world.now < storm_ends;
    if (jobs.empty() || (stormy && !done && jobs.size() < 4 && world.happens("duplicate masters", 0.08))) {
      const std::string id = fmt::format("job{}", started++);
      hosts.move_to(host_of(id, 0));
      jobs.emplace_back(world, job, id, memory_bytes());
    }
    hosts.habits.outage_share = stormy ? 0.002 : 0;
    if (stormy && tearing && world.chance(0.04)) tear_a_shard(world);
    if (stormy && world.happens("purges", 0.004)) {
      world.purged = true;
      fs::remove_all(world.dir / kWorkFolder);
    }
    jobs.remove_if([&](SimulatedJob& each) {
      if (stormy && world.happens("kills", 0.02)) return true;
      if (stormy && world.happens("frozen jobs", 0.01)) each.freeze();
      try {
        const std::optional<Status> status = each.tick(stormy, [&] { return done = finish(); });
        EXPECT_TRUE(status != Status::kRejected && status != Status::kUsage);
        return status.has_value();
      } catch (const Killed&) {
        return true;
      }
    });
  }
  world.counts["jobs"] += started;
  for (const auto& [fault, count] : hosts.counts) world.counts[fault] += count;
  hosts.move_to("user");
}

void make_a_key(World& world, u64 number) {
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

  const auto memory_bytes = [&] {
    return !tiled ? kGiB : (world.exchanges ? 32 * kKiB : 48 * kKiB << world.random() % 2);
  };
  run_jobs(world, job, world.exchanges ? 3000 : world.up_to(tiled ? 1500 : 600), number % 3 != 1,
           memory_bytes, [] { return true; });
  expect_right_key(world.dir, params, run.secret());
}

// The ranks hold its integers: without a budget, within the least, and within one between.
void take_a_root(World& world, u64 number) {
  constexpr u64 kKey = RootJob::kKeyBytes;
  RootJob root(world.dir,
               {.block_limbs = 128, .segment_limbs = 512, .visibility_seconds = kOptions.visibility_seconds});
  const Settings settings{.has_peers = true,
                          .scratch_bytes = std::array<u64, 3>{0, 3, 5}.at(number % 3) * kKey};
  world.needs_disks = settings.scratch_bytes != 0;
  world.exchanges = number % 4 == 0;
  root.ask_for(root.cube(root.random_root()), false, root.need().apply_to(root.job, settings, 512));
  bool finished = false;
  root.job.is_finished = [&] { return finished; };
  const auto finish = [&] {
    try {
      EXPECT_TRUE(finished || root.root() == root.random_root());
      finished = true;
    } catch (const BadShard&) {  // As a real job does before it fails.
      FolderCatalog(world.dir).remove(kRootName);
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the next job tries again.
    }
    return finished;
  };
  run_jobs(
      world, root.job, world.up_to(3000), number % 5 < 2,
      [&] { return (world.exchanges ? 5 : 24 + world.random() % 40) * kKey; }, finish);
}

void run_schedule(u64 number, Counts& counts) {
  const TestFolder folder;
  const SeededRandomness randomness(number);
  SimulatedHosts hosts(folder.path(), number, kOptions.visibility_seconds);
  World world{std::mt19937_64(number), counts, folder.path(), hosts};
  number % 2 == 0 ? make_a_key(world, number / 2) : take_a_root(world, number / 2);
}

// In the first, a checkpoint's head shows later than its parts. In the second, a rank hangs as it saves a
// shard that is then lost.
TEST(RareFaultSchedules, EachEndsInTheRightResult) {
  set_thread_count(1);
  Counts counts;
  for (const u64 number : {635, 825}) ASSERT_NO_THROW(run_schedule(number, counts)) << number;
}

TEST(FaultSchedules, EachEndsInTheRightResult) {
  const std::string asked = environment("PQRSA_SIMULATE").value_or("0-35");
  const bool chosen = asked != "0-35" && asked != "full";
  const u64 first = asked == "full" ? 0 : std::stoull(asked),
            last = asked == "full" ? 999 : std::stoull(asked.substr(asked.find('-') + 1));
  set_thread_count(1);
  Counts counts;
  for (u64 number = first; number <= last && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("PQRSA_SIMULATE={}", number));
    ASSERT_NO_THROW(run_schedule(number, counts));
    ++counts["schedules"];
  }
  for (const char* fault : {"kills",
                            "torn writes",
                            "names that seem missing",
                            "names that seem present",
                            "stale listings",
                            "outages",
                            "false failures",
                            "links across folders",
                            "skewed clocks",
                            "duplicate masters",
                            "frozen jobs",
                            "hung workers",
                            "exchanged tiles",
                            "tiles in files",
                            "damaged parcels",
                            "lost parcels",
                            "checkpoints",
                            "shards lost from memory",
                            "shards lost from disks",
                            "shards damaged in memory",
                            "shards damaged on disks"})
    EXPECT_TRUE(chosen || counts[fault] > 0) << fault;
  fmt::print("{}\n", to_text(counts));
}

}  // namespace
}  // namespace pqrsa
