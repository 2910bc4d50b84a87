#include "campaign/forecast/cost_model.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/json.h"
#include "base/units.h"
#include "engine/integers/tile_tasks.h"
#include "engine/scheduling/transport.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {
namespace {

constexpr double kSampleLimbs = 1 << 20;
// In empty shards that are written, read and removed: what any task costs, with its lease, its record and its
// folders, and what it costs to open a file that another task wrote.
constexpr double kTaskShare = 2.5, kOpeningShare = 0.03;
constexpr double kHeldTaskShare = 0.5;  // One whose tile stays on its rank has only its record.
// Where neither the description nor a measurement gives a node's.
constexpr double kAssumedBytesPerSecond = 1e9;

// The next two are from results/nodes.md. Of a product's or a tile task's work, the share that more threads
// cannot shorten, by Amdahl's law from the speed-ups on 128 ideal cores.
constexpr double kSerialShare = 0.005;
constexpr double kUsualWireCpuPerByte = 0.2 / real(kGiB);

// The share of a rank's threads that a task keeps busy.
double busy_share(double measured, double threads) {
  return threads <= 1 ? 1 : std::min(measured, 1 / (1 + kSerialShare * (threads - 1)));
}

double tile_share(const Rates& rates, double threads) {
  const auto computing = real(threads_beside_wire(static_cast<u64>(threads)));
  return busy_share(rates.tile_efficiency, computing) * computing / std::floor(threads);
}

// Only the pass over the rows multiplies between its fetches. ParcelSource asks for this many ahead.
double share_ahead(const Task& task, double threads) {
  constexpr double kMostAhead = 512, kMemoryShare = 8;
  if (!task.exchange || task.exchange->spent_bytes == 0) return 0;
  const TilePlan plan = task.step.as<Tile>().product.plan;
  const double parcels = real(task.exchange->inputs.values * task.exchange->inputs.count),
               step = std::max(threads, real(task.exchange->inputs.values * plan.slice_parcels()));
  const double ahead =
      std::min(kMostAhead, real(task.memory_bytes) / kMemoryShare / real(plan.parcel_bytes()));
  return std::min(1.0, ahead / step) * std::max(0.0, 1 - step / parcels);
}

// Tiles push shards out of memory, and so have all of it that tasks leave.
double spilled_tile_bytes(const Task& task, const WorkerInfo& holder, u64 ranks) {
  if (!task.exchange || !task.exchange->may_spill) return 0;
  const double room = real(ranks) * (real(holder.tile_memory_bytes()) - real(task.memory_bytes));
  return real(task.exchange->tile_bytes) * std::clamp(1 - room / real(task.cost.pooled_bytes), 0.0, 1.0);
}

// How many times as long a transfer takes as it would if the rank had its node to itself.
struct Contention {
  double network = 1, local = 1, filesystem = 1;

  // By mean value analysis: a rank finds as many others at a resource as would be there without it.
  static Contention among(u64 ranks, const std::function<double(const Contention&)>& seconds_if) {
    Contention all;
    for (u64 others = 1; others < ranks; ++others) {
      const Contention before = all;
      const double seconds = seconds_if(before);
      for (const auto resource : {&Contention::network, &Contention::local, &Contention::filesystem}) {
        Contention doubled = before;
        doubled.*resource *= 2;
        all.*resource = 1 + real(others) * (seconds_if(doubled) - seconds) / seconds;
      }
    }
    return all;
  }
};

}  // namespace

std::set<std::string> operands_read(const Task& task) {
  std::set<std::string> names(task.operands.begin(), task.operands.end());
  names.erase("");
  names.erase(task.name);
  return names;
}

// A last pass that reads its tiles from files reads little else.
double operand_bytes(const Task& task) {
  const bool reads_tiles =
      task.operation == Tile::kOperation && !task.exchange && !task.may_hold && task.cost.read_files > 1;
  return reads_tiles || operands_read(task).empty() ? 0 : real(task.cost.read_limbs * kLimbBytes);
}

bool is_keystream(const Task& task) {
  return task.operation == "measure" && !task.step.json().at("source").value("stream", "").empty();
}

double Tiers::read_bytes(const Task& task) const {
  return real(task.cost.read_limbs * kLimbBytes) - (held_reads + keystream_reads) * operand_bytes(task);
}

double Tiers::written_bytes(const Task& task) const {
  return (1 - held_writes) * real(task.cost.written_limbs * kLimbBytes);
}

CostModel::CostModel(const Proposal& proposal, const std::vector<Rates>& rates) : proposal_(proposal) {
  const std::vector<NodeClass>& classes = proposal.cluster.classes;
  const NodeClass& planning = proposal.cluster.top_class();
  const auto product_seconds = [&](u64 i) {
    return rates.empty() ? 1 : rates[i].product(kSampleLimbs, kSampleLimbs);
  };
  const auto prime_seconds = [&](u64 i) { return rates.empty() ? 1 : search_seconds(classes[i], rates[i]); };
  const u64 first = &planning - classes.data();
  prime_seconds_ = prime_seconds(first);
  std::map<const Pool*, u64> jobs;
  const auto add = [&](Pool& pool, const NodeClass& nodes, u64 all_nodes, u64 job_nodes, double speed) {
    const u64 running = std::min(all_nodes / job_nodes, proposal.cluster.most_running_jobs() - jobs[&pool]),
              count = running * job_nodes;
    jobs[&pool] += running;
    const u64 ranks = count * nodes.ranks_per_node;
    const double threads = real(ranks * proposal.threads(nodes));
    pool = {pool.nodes + count, pool.ranks + ranks, pool.threads + threads,
            pool.cores + real(count * nodes.cores), pool.power + threads * speed * nodes.speed};
    return count;
  };
  for (Pool* pool : {&top_, &leaves_}) add(*pool, planning, planning.top_nodes(), planning.top_nodes(), 1);
  for (u64 i = 0; i < classes.size(); ++i) {
    const NodeClass& nodes = classes[i];
    const double speed = product_seconds(first) / product_seconds(i);
    const double searching = nodes.primes ? prime_seconds_ / prime_seconds(i) : speed;
    const double core_speed = rates.empty() ? 0 : 2 * kSampleLimbs * kLimbBytes / product_seconds(i);
    classes_.push_back({speed * nodes.speed, searching * nodes.speed,
                        real(proposal.threads(nodes)) * nodes.speed * core_speed,
                        nodes.primes ? add(primes_, nodes, nodes.count, nodes.nodes_per_job, searching) : 0});
    if (nodes.big && proposal.uses_big_node) add(big_, nodes, 1, 1, speed);
    if (proposal.work == JobWork::kPrivate)
      add(leaves_, nodes, proposal.cluster.helper_nodes(nodes), nodes.nodes_per_job, speed);
  }
  if (rates.empty()) return;
  rates_ = rates[first];
  // Only a class's own file can speak against what is stated. Its ranks each had their share of the node.
  const auto speed = [&](u64 stated, double per_byte, u64 sharing) -> Speed {
    const double measured = per_byte != 0 ? real(sharing) / per_byte : INFINITY;
    if (stated != 0 && (planning.bench.empty() || real(stated) <= measured))
      return {real(stated), "as stated"};
    if (per_byte == 0) return {kAssumedBytesPerSecond, "a guess"};
    return {measured, stated != 0 ? "as measured, which is less than stated" : "as measured"};
  };
  disk_ = speed(proposal.cluster.node_bandwidth_bytes, rates_->disk_per_byte, 1);
  network_ = speed(planning.network_bytes, rates_->network_per_byte, rates_->ranks_per_node);
  local_ = speed(planning.local_bandwidth_bytes, rates_->local_per_byte, rates_->ranks_per_node);
  wire_ = rates_->wire_cpu_per_byte != 0
              ? Speed{1 / rates_->wire_cpu_per_byte, "as measured"}
              : Speed{1 / kUsualWireCpuPerByte, "as on another machine, over shared memory"};
}

Links CostModel::links() const {
  const u64 stated = proposal_.cluster.bandwidth_bytes;
  return {stated != 0 ? real(stated) : INFINITY, disk_.bytes, network_.bytes, local_.bytes, wire_.bytes};
}

double CostModel::search_seconds(const NodeClass& nodes, const Rates& rates) const {
  if (rates.search) return *rates.search;
  const KeyLayout layout = KeyLayout::choose(proposal_.params, proposal_.settings);
  const SieveLimits limits{
      .threads = proposal_.threads(nodes),
      .memory_bytes = proposal_.task_bytes(nodes),
      .round_seconds = proposal_.settings.checkpoint_seconds / 2,
      .horizon_primes = std::max(1.0, real(layout.params.primes) / real(nodes.count * nodes.ranks_per_node))};
  return rates.search_factor *
         batch_seconds_per_prime(Streams::of(Secret{}, layout.params), rates.sieve, limits,
                                 ceil_div(layout.batch_primes, proposal_.settings.batch_parts));
}

double CostModel::bandwidth(double nodes) const {
  const Cluster& cluster = proposal_.cluster;
  const double of_one =
      cluster.node_bandwidth_bytes != 0 ? real(cluster.node_bandwidth_bytes) : kAssumedBytesPerSecond;
  const double of_nodes = nodes * (rates_ ? disk_.bytes : of_one);
  return cluster.bandwidth_bytes != 0 ? std::min(of_nodes, real(cluster.bandwidth_bytes)) : of_nodes;
}

// With the time in which some of its threads wait. Primes, and products that are many, go to a thread each.
// The few streams that a confirmation searches again share no sieve, and cost about twice as much.
double CostModel::core_seconds(const Task& task, double threads) const {
  const Rates& rates = *rates_;
  const Cost& cost = task.cost;
  const double confirming = rates.test + 2 * prime_seconds_ / real(proposal_.settings.recheck_every);
  double apart =
      real(cost.count(kSearchedPrimes)) * prime_seconds_ + real(cost.count(kConfirmedPrimes)) * confirming +
      real(cost.count(kRegeneratedPrimes)) * rates.regeneration + real(cost.count(kPrimeRoots)) * rates.root;
  double together = real(cost.passed_limbs) * rates.residue_per_limb +
                    real(cost.hashed_limbs) * rates.hash_per_limb +
                    real(cost.sealed_limbs) * std::max(rates.seal_per_limb, rates.residue_per_limb);
  const bool tiled = task.operation == Tile::kOperation;
  for (const Cost::Products& products : cost.products) {
    (products.count >= threads ? apart : together) +=
        products.count * rates.product(real(products.a_limbs), real(products.b_limbs), tiled);
  }
  return apart +
         together / (tiled ? tile_share(rates, threads) : busy_share(rates.product_efficiency, threads));
}

std::vector<std::string> CostModel::assumptions() const {
  const NodeClass& nodes = proposal_.cluster.top_class();
  const double threads = real(proposal_.threads(nodes));
  const auto text = [](const Speed& speed) {
    return fmt::format("{}/s, {}", format_size(static_cast<u64>(speed.bytes)), speed.source);
  };
  const Rates& rates = rates_.value();
  std::vector<std::string> all{
      "Every node is there all the time, and a task computes while it fetches tiles, but not while it moves "
      "anything else.",
      fmt::format("A core is as fast as one of the {} that were measured together. The search and the roots "
                  "use every thread.",
                  rates.threads),
      fmt::format("Of a rank's {:g} threads, a product keeps {:.0f}% busy and a tile task {:.0f}%.", threads,
                  100 * busy_share(rates.product_efficiency, threads), 100 * tile_share(rates, threads)),
      "A node reads and writes the shared filesystem at " + text(disk_) + "."};
  if (nodes.top_nodes() > 1) {
    all.push_back("Its network carries " + text(network_) + ".");
    all.push_back(
        fmt::format("The job that does the top gets {} nodes of [nodes.{}], the most that it asks for.",
                    nodes.top_nodes(), nodes.name));
  }
  if (nodes.top_nodes() * nodes.ranks_per_node > 1) {
    all.push_back("A rank's one thread for MPI has the CPU time for " + text(wire_) + ".");
    all.push_back("A local disk moves " + text(local_) + ".");
  }
  if (proposal_.work != JobWork::kKeygen) all.emplace_back("The message is short beside the key.");
  return all;
}

// `power` is the rank's, in cores like that of rates_.
TaskTime CostModel::time_of(const Task& task, double threads, double power, double held_share) const {
  const Rates& rates = rates_.value();
  const double own_share = std::lerp(kTaskShare, kHeldTaskShare, held_share);
  const u64 fetched = task.cost.fetched_limbs;
  const Task opening{.operation = task.operation, .cost = {.passed_limbs = fetched, .sealed_limbs = fetched}};
  const double held_limbs = held_share * operand_bytes(task) / kLimbBytes;
  const Task holding{
      .cost = {.sealed_limbs = static_cast<u64>(held_limbs + held_share * real(task.cost.written_limbs))}};
  // A rank of few threads leaves no core to its thread for MPI.
  const bool shares_cores = threads_beside_wire(static_cast<u64>(threads)) == static_cast<u64>(threads);
  const double per_byte = (real(fetched) + held_limbs) * kLimbBytes / wire_.bytes,
               parcels = real(task.cost.fetched_parcels) +
                         held_limbs * kLimbBytes / real(proposal_.settings.block_bytes),
               wire_seconds = per_byte + parcels * rates.wire_cpu_per_parcel;
  return {(core_seconds(task, threads) + core_seconds(holding, threads)) / power +
              (shares_cores ? wire_seconds * (1 - 1 / real(top_.ranks)) / threads : 0),
          rates.empty_shard * (own_share + (1 - held_share) * kOpeningShare * real(task.cost.read_files)),
          core_seconds(opening, threads) / power, share_ahead(task, threads),
          per_byte == 0 ? 1 : wire_seconds / per_byte};
}

TaskTime CostModel::time_of(const Task& task, const NodeClass& nodes) const {
  const double threads = real(proposal_.threads(nodes));
  const bool searches = task.cost.count(kSearchedPrimes) + task.cost.count(kConfirmedPrimes) != 0;
  return time_of(task, threads, threads * (searches ? of(nodes).prime_factor : of(nodes).product_factor),
                 task.is_volatile() ? 1 : 0);
}

Timing CostModel::timing(const Task& first, const Task& last, u64 count, const Tiers& tiers) const {
  if (!rates_) return {};
  const auto total = [&](const auto& of_task) { return real(count - 1) * of_task(first) + of_task(last); };
  const bool is_leaf = first.cost.count(kPrimeRoots) + first.cost.count(kRegeneratedPrimes) != 0;
  const Pool& pool = first.place == Placement::kBigNode && big_.ranks != 0                       ? big_
                     : first.place == Placement::kOrdinary && proposal_.work == JobWork::kKeygen ? primes_
                     : is_leaf                                                                   ? leaves_
                                                                                                 : top_;
  const double bytes =
      total([&](const Task& task) { return tiers.read_bytes(task) + tiers.written_bytes(task); });
  // A rank finds its own share of the values at hand. Disks are read while the network is.
  const auto from_others = [](u64 holders) { return real(holders - 1) / real(holders); };
  const double ranks = real(pool.ranks);
  const WorkerInfo holder = proposal_.worker(proposal_.cluster.top_class(), 0);
  const auto on = [&](double working) {
    const auto seconds_if = [&](const Contention& shared) {
      const double per_local_byte = shared.local / local_.bytes;
      return total([&](const Task& task) {
               const Cost& cost = task.cost;
               const TaskTime time = time_of(task, pool.threads / ranks, pool.power / ranks,
                                             task.is_volatile() ? 1 : tiers.held_writes);
               const double held = tiers.held_reads * operand_bytes(task),
                            spilled = spilled_tile_bytes(task, holder, top_.ranks);
               const double per_fetched_byte =
                   std::max(from_others(top_.nodes) * shared.network / network_.bytes,
                            from_others(top_.ranks) * time.wire_factor / wire_.bytes);
               const double fetching =
                   std::max((held + real(cost.fetched_limbs * kLimbBytes)) * per_fetched_byte,
                            (tiers.spilled * held + spilled) * per_local_byte);
               const double kept = tiers.held_writes * real(cost.written_limbs * kLimbBytes);
               return time.arithmetic + time.latency + fetching - time.hidden_by(fetching) +
                      (spilled + tiers.spilled * kept) * per_local_byte;
             }) +
             bytes * std::max(shared.filesystem / disk_.bytes, working / links().filesystem);
    };
    return seconds_if(
               Contention::among(std::min(static_cast<u64>(working), pool.ranks / pool.nodes), seconds_if)) /
           working;
  };
  const double even = on(real(pool.ranks)),
               slack = on(real(count) / real(ceil_div(count, pool.ranks))) - even;
  return {{even, even * pool.cores}, {slack, slack * pool.cores}};
}

}  // namespace pqrsa
