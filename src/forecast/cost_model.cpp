#include "forecast/cost_model.h"

#include <cmath>
#include <map>

namespace pqrsa {
namespace {

constexpr double kSampleLimbs = 1 << 20;
// In empty shards that are written, read and removed: what any task costs, with its lease, its record and its
// folders, and what it costs to open a file that another task wrote.
constexpr double kTaskShare = 2.5, kOpeningShare = 0.03;
constexpr double kHeldTaskShare = 0.5;  // One whose tile stays on its rank has only its record.
// Where neither the description nor a measurement gives a node's.
constexpr double kAssumedBytesPerSecond = 1e9;

}  // namespace

CostModel::CostModel(const Proposal& proposal, const std::vector<Rates>& rates) : proposal_(proposal) {
  const std::vector<NodeClass>& classes = proposal.cluster.classes;
  const NodeClass& planning = proposal.planning_class();
  const auto product_seconds = [&](u64 i) {
    return rates.empty() ? 1 : rates[i].product(kSampleLimbs, kSampleLimbs);
  };
  const auto prime_seconds = [&](u64 i) { return rates.empty() ? 1 : search_seconds(classes[i], rates[i]); };
  const u64 first = &planning - classes.data();
  prime_seconds_ = prime_seconds(first);
  std::map<const Pool*, u64> jobs;
  const auto add = [&](Pool& pool, const NodeClass& nodes, double speed) {
    const u64 running = std::min(nodes.jobs(), proposal.cluster.most_running_jobs() - jobs[&pool]),
              count = running * nodes.nodes_per_job;
    jobs[&pool] += running;
    pool = {pool.nodes + count, pool.cores + real(count * nodes.cores),
            pool.power + real(count * proposal.threads(nodes)) * speed * nodes.speed};
  };
  for (u64 i = 0; i < classes.size(); ++i) {
    const NodeClass& nodes = classes[i];
    if (nodes.primes) add(primes_, nodes, prime_seconds_ / prime_seconds(i));
    if (nodes.tree || nodes.big)
      add(nodes.big ? big_ : tree_, nodes, product_seconds(first) / product_seconds(i));
  }
  if (rates.empty()) return;
  rates_ = rates[first];
  const auto per_second = [](u64 described, double measured) {
    return described != 0 ? real(described) : (measured != 0 ? 1 / measured : kAssumedBytesPerSecond);
  };
  network_bytes_ = per_second(planning.network_bytes, rates_->network_per_byte);
  local_bytes_ = per_second(planning.local_bandwidth_bytes, rates_->local_per_byte);
  slice_bytes_ = time_slice_bytes(
      std::min(planning.task_seconds.value_or(proposal.settings.task_seconds), planning.limit_seconds / 2),
      real(proposal.threads(planning)) * planning.speed * 2 * kSampleLimbs * kLimbBytes /
          product_seconds(first));
}

double CostModel::search_seconds(const NodeClass& nodes, const Rates& rates) const {
  const KeyLayout layout = KeyLayout::choose(proposal_.params, proposal_.settings);
  const SieveLimits limits{.threads = proposal_.threads(nodes),
                           .memory_bytes = proposal_.task_bytes(nodes),
                           .round_seconds = proposal_.settings.checkpoint_seconds / 2,
                           .horizon_primes = std::max(1.0, real(layout.params.primes) / real(nodes.count))};
  return rates.search_factor *
         batch_seconds_per_prime(Streams::of(Secret{}, layout.params), rates.sieve, limits,
                                 ceil_div(layout.batch_primes, proposal_.settings.batch_parts));
}

double CostModel::bandwidth(double nodes) const {
  const Cluster& cluster = proposal_.cluster;
  const double measured = rates_ ? 1 / rates_->disk_per_byte : kAssumedBytesPerSecond;
  const double of_nodes =
      nodes * (cluster.node_bandwidth_bytes != 0 ? real(cluster.node_bandwidth_bytes) : measured);
  return cluster.bandwidth_bytes != 0 ? std::min(of_nodes, real(cluster.bandwidth_bytes)) : of_nodes;
}

// The few streams that a confirmation searches again share no sieve, and cost about twice as much.
double CostModel::core_seconds(const Cost& cost) const {
  const Rates& rates = *rates_;
  const double confirming = rates.test + 2 * prime_seconds_ / real(proposal_.settings.recheck_every);
  double seconds = real(cost.passed_limbs) * rates.residue_per_limb +
                   real(cost.hashed_limbs) * rates.hash_per_limb +
                   real(cost.searched_primes) * prime_seconds_ + real(cost.confirmed_primes) * confirming +
                   real(cost.regenerated_primes) * rates.regeneration + real(cost.roots) * rates.root;
  for (const Cost::Products& products : cost.products)
    seconds += products.count * rates.product(real(products.a_limbs), real(products.b_limbs));
  return seconds;
}

Timing CostModel::timing(const Task& first, const Task& last, u64 count) const {
  if (!rates_) return {};
  const auto total = [&](const auto& of) { return real(count - 1) * of(first.cost) + of(last.cost); };
  const double work = total([&](const Cost& cost) { return core_seconds(cost); });
  const double bytes =
      total([](const Cost& cost) { return real((cost.read_limbs + cost.written_limbs) * kLimbBytes); });
  const double own_share = first.exchange && first.exchange->tile_bytes != 0 ? kHeldTaskShare : kTaskShare;
  const double latency = rates_->empty_shard * total([&](const Cost& cost) {
                           return own_share + kOpeningShare * real(cost.read_files);
                         });
  // A rank finds its own share of the tiles at hand. What goes to a local disk is read back once.
  const u64 ranks = proposal_.planning_class().nodes_per_job;
  const double passing = kLimbBytes * total([&](const Cost& cost) {
                           return real(cost.fetched_limbs) * real(ranks - 1) / real(ranks) / network_bytes_ +
                                  2 * real(cost.spilled_limbs) / local_bytes_;
                         });
  const Pool& pool =
      first.place == Place::kBigNode ? big_ : (first.place == Place::kOrdinary ? primes_ : tree_);
  const auto on = [&](double nodes) {
    return work / (nodes / real(pool.nodes) * pool.power) + bytes / bandwidth(nodes) +
           (latency + passing) / nodes;
  };
  const double even = on(real(pool.nodes)),
               slack = on(real(count) /
                          real(ceil_div(count, first.exchange ? std::min(ranks, pool.nodes) : pool.nodes))) -
                       even;
  return {{even, even * pool.cores}, {slack, slack * pool.cores}};
}

}  // namespace pqrsa
