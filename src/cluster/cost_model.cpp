#include "cluster/cost_model.h"

#include <cmath>
#include <map>

#include "arith/multiply.h"
#include "huge/split.h"
#include "huge/tile_plan.h"

namespace pqrsa {
namespace {

// From results/products.md: the arithmetic of tiles against a product's in memory, and the bytes that they
// move for each byte of product.
constexpr double kTileWork = 1.25, kTileBytes = 17;
constexpr double kSampleLimbs = 1 << 20;
// Reading one slice of a tile costs about this share of writing and reading an empty shard.
constexpr double kSliceShare = 0.03;

u64 whole_bytes(u64 a_limbs, u64 b_limbs) {
  return 2 * (a_limbs + b_limbs) * kLimbBytes + multiply_scratch_bytes(a_limbs, b_limbs);
}

}  // namespace

Cost Cost::operator+(const Cost& other) const {
  return {seconds + other.seconds, core_seconds + other.core_seconds, moved_bytes + other.moved_bytes,
          std::max(memory_bytes, other.memory_bytes)};
}

Cost Cost::operator*(double times) const {
  return {seconds * times, core_seconds * times, moved_bytes * times, memory_bytes};
}

CostModel::CostModel(const Proposal& proposal, std::vector<Rates> rates)
    : proposal_(proposal), layout_(KeyLayout::choose(proposal.params, proposal.settings)) {
  const std::vector<NodeClass>& classes = proposal.cluster.classes;
  const u64 first = std::ranges::find_if(classes, &NodeClass::tree) - classes.begin();
  rates_ = rates[first];
  prime_seconds_ = search_seconds(classes[first], rates_);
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
    const double product_seconds = rates[i].product(kSampleLimbs, kSampleLimbs);
    if (nodes.primes) add(primes_, nodes, prime_seconds_ / search_seconds(nodes, rates[i]));
    if (nodes.tree || nodes.big)
      add(nodes.big ? big_ : tree_, nodes, rates_.product(kSampleLimbs, kSampleLimbs) / product_seconds);
    if (!nodes.tree) continue;
    const u64 slice = time_slice_bytes(
        std::min(nodes.task_seconds.value_or(proposal.settings.task_seconds), nodes.limit_seconds / 2),
        real(proposal.threads(nodes)) * nodes.speed * 2 * kSampleLimbs * kLimbBytes / product_seconds);
    ordinary_bytes_ = std::max(ordinary_bytes_, std::min(proposal.task_bytes(nodes), slice));
    tile_bytes_ = std::min(tile_bytes_, proposal.task_bytes(nodes));
  }
}

double CostModel::search_seconds(const NodeClass& nodes, const Rates& rates) const {
  const u64 memory = proposal_.task_bytes(nodes), threads = proposal_.threads(nodes);
  const SieveLimits limits{
      .memory_bytes = memory / 2 / threads,
      .primorial_bytes = memory,
      .round_seconds = proposal_.settings.checkpoint_seconds / 2,
      .horizon_primes = std::max(1.0, real(layout_.params.primes) / real(nodes.count * threads))};
  const u64 streams = ceil_div(layout_.batch_primes, proposal_.settings.batch_parts * threads);
  return rates.search_factor *
         plan_sieve(Streams::of(Secret{}, layout_.params), rates.sieve, limits, streams).seconds_per_prime;
}

Cost CostModel::on(const Pool& pool, double count, double core_seconds, double moved_bytes,
                   u64 memory_bytes) const {
  const Cluster& cluster = proposal_.cluster;
  const double nodes = count / std::ceil(count / real(pool.nodes)), share = nodes / real(pool.nodes);
  double bandwidth = nodes * (cluster.node_bandwidth_bytes != 0 ? real(cluster.node_bandwidth_bytes)
                                                                : 1 / rates_.disk_per_byte);
  if (cluster.bandwidth_bytes != 0) bandwidth = std::min(bandwidth, real(cluster.bandwidth_bytes));
  const double seconds =
      core_seconds / (share * pool.power) + moved_bytes / bandwidth + count / nodes * rates_.empty_shard;
  return {seconds, seconds * pool.cores, moved_bytes, memory_bytes};
}

Cost CostModel::tasks(double count, double core_seconds, double moved_bytes, u64 memory_bytes) const {
  return on(tree_, count, core_seconds, moved_bytes, memory_bytes);
}

Cost CostModel::search() const {
  return on(primes_, real(layout_.batches() * proposal_.settings.batch_parts),
            real(layout_.params.primes) * prime_seconds_, 0, 0);
}

// The few streams that are searched again share no sieve, and cost about twice as much.
Cost CostModel::confirmation() const {
  const double each = rates_.test + 2 * prime_seconds_ / real(proposal_.settings.recheck_every);
  return on(primes_, real(layout_.batches()), real(layout_.params.primes) * each, 0, 0);
}

Cost CostModel::whole(const Pool& pool, double count, u64 a_limbs, u64 b_limbs) const {
  const double limbs = count * real(a_limbs + b_limbs);
  return on(pool, count,
            count * rates_.product(real(a_limbs), real(b_limbs)) + limbs * rates_.residue_per_limb,
            2 * limbs * kLimbBytes, whole_bytes(a_limbs, b_limbs));
}

std::optional<Cost> CostModel::on_big_node(double count, u64 a_limbs, u64 b_limbs) const {
  if (whole_bytes(a_limbs, b_limbs) > proposal_.big_task_bytes()) return std::nullopt;
  return whole(big_, count, a_limbs, b_limbs);
}

Cost CostModel::as_tiles(double count, u64 a_limbs, u64 b_limbs) const {
  const u64 longer = std::max(a_limbs, b_limbs), shorter = std::min(a_limbs, b_limbs);
  std::optional<TilePlan> plan;
  for (u64 budget =
           std::min(tile_bytes_, std::max(64 * kMiB, whole_bytes(a_limbs, b_limbs) / (2 * tree_.nodes)));
       !plan; budget *= 2) {
    plan = TilePlan::choose(longer, shorter, longer + shorter, budget);
  }
  const u64 budget = proposal_.scratch_need().share_out(proposal_.settings.scratch_bytes).product_bytes;
  if (plan->peak_bytes() > budget) {
    const u64 piece = split_piece_limbs(longer, shorter, budget);
    const double steps = count * real(ceil_div(longer, piece) * ceil_div(shorter, piece));
    constexpr double kCopiedPieces = 10;  // Two slices and a sum.
    return (products(1, piece, piece) +
            tasks(real(tree_.nodes), 0, kCopiedPieces * real(piece * kLimbBytes))) *
           steps;
  }
  const double limbs = count * real(longer + shorter);
  const double slices = count * 3 * real(plan->blocks() * plan->tasks(Pass::kRows));
  Cost cost = tasks(
      count * real(plan->all_tasks()),
      kTileWork * count * rates_.product(real(a_limbs), real(b_limbs)) + limbs * rates_.residue_per_limb,
      kTileBytes * limbs * kLimbBytes, plan->memory_bytes());
  const double opening = slices * kSliceShare * rates_.empty_shard / real(tree_.nodes);
  return cost + Cost{opening, opening * tree_.cores};
}

Cost CostModel::products(double count, u64 a_limbs, u64 b_limbs) const {
  if (fits_ordinary(whole_bytes(a_limbs, b_limbs))) return whole(tree_, count, a_limbs, b_limbs);
  const std::optional<Cost> big = on_big_node(count, a_limbs, b_limbs);
  return big ? *big : as_tiles(count, a_limbs, b_limbs);
}

}  // namespace pqrsa
