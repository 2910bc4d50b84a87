#include "forecast/proposal.h"

#include "jobs/input_digests.h"
#include "jobs/key_use/key_commands.h"
#include "jobs/keygen/keygen.h"

namespace pqrsa {
namespace {

// A prime is uniform between 2^(b - 1) and 2^b, so the mean of its logarithm falls short of b by this.
constexpr double kMeanShortfallBits = 0.443;

constexpr u64 kAmpleBytes = u64{1} << 60;  // For nodes whose memory is not described.

KeyInfo key_of(const Proposal& proposal) {
  const KeyParams& params = proposal.params;
  const u64 shortfall =
      params.modulus_bits != 0 ? 0 : static_cast<u64>(kMeanShortfallBits * real(params.degree()));
  return {params, proposal.modulus_bits != 0 ? proposal.modulus_bits : params.nominal_bits() - shortfall};
}

}  // namespace

RankMemory Proposal::memory(const NodeClass& nodes) const {
  const u64 given = nodes.big ? settings.big_memory_bytes : settings.memory_bytes;
  return {given != 0 ? given : nodes.rank_memory_bytes(), nodes.rank_cores(), settings.mpi_bytes,
          settings.block_bytes};
}

u64 Proposal::threads(const NodeClass& nodes) const {
  return memory(nodes).bytes == 0 ? nodes.rank_cores() : memory(nodes).threads();
}

u64 Proposal::big_task_bytes() const {
  return cluster.big_class() != nullptr ? task_bytes(*cluster.big_class()) : 0;
}

ScratchNeed Proposal::scratch_need() const {
  return work == JobWork::kKeygen ? ScratchNeed::of_keygen(params)
                                  : ScratchNeed::of_key_use(params, work == JobWork::kPrivate);
}

u64 Proposal::least_scratch_bytes() const {
  Proposal tight = *this;
  tight.settings.scratch_bytes = scratch_need().least_bytes(true);
  try {
    tight.graph(UINT64_MAX);
  } catch (const Error&) {
    return scratch_need().least_bytes();
  }
  return tight.settings.scratch_bytes;
}

ScratchPolicy Proposal::scratch() const {
  Settings of_job = settings;
  of_job.unattended = true;
  return scratch_need().share_out(of_job, ceil_div(settings.segment_bytes, kLimbBytes));
}

Graph Proposal::graph(u64 slice_bytes) const {
  const NodeClass& nodes = cluster.top_class();
  const Fleet fleet(nodes.top_nodes() * nodes.ranks_per_node,
                    {.threads = threads(nodes),
                     .memory_bytes = memory(nodes).bytes == 0 ? kAmpleBytes : task_bytes(nodes),
                     .slice_bytes = slice_bytes,
                     .local_bytes = (nodes.local_bytes != 0 ? nodes.local_bytes : settings.local_bytes) /
                                    nodes.ranks_per_node});
  const BigNodePolicy policy{uses_big_node && cluster.big_class() != nullptr, big_task_bytes(),
                             settings.big_levels};
  const Planner planner(fleet, policy, scratch());
  planner.require_a_way();
  return {planner, std::make_shared<Board>()};
}

Node Proposal::goal(const Graph& graph) const {
  if (work == JobWork::kKeygen) {
    KeyLayout layout = KeyLayout::choose(params, settings);
    layout.batch_parts = settings.batch_parts;
    return whole_key(layout, graph);
  }
  const bool secret = work == JobWork::kPrivate;
  KeyMath math(graph, {.key = "key", .carrier = {.path = "in"}, .out = "out"}, key_of(*this),
               secret ? root_way(params, false) : RootWay::kNone, PublicKey::body_offset_bytes(params));
  (secret ? decap_job() : encap_job()).plan(math);
  InputFile ciphertext{.path = "in"};
  if (secret && params.key_bytes() > settings.segment_bytes) ciphertext.unhashed_bytes = params.key_bytes();
  return after_digests({ciphertext}, settings.segment_bytes, math.goal());
}

}  // namespace pqrsa
