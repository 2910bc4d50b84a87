#include "campaign/forecast/proposal.h"

#include "jobs/input_file.h"
#include "jobs/key_use/key_use.h"
#include "jobs/keygen/keygen.h"

namespace pqrsa {
namespace {

// A prime is uniform between 2^(b - 1) and 2^b, so the mean of its logarithm falls short of b by this.
constexpr double kMeanShortfallBits = 0.443;

// For a run whose filesystem is not at hand.
constexpr double kSharedDelaySeconds = 120;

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

WorkerInfo Proposal::worker(const NodeClass& nodes, double bytes_per_second) const {
  const double slice_seconds =
      std::min(nodes.task_seconds.value_or(settings.task_seconds), nodes.limit_seconds / 2);
  const u64 local_bytes = nodes.local_bytes != 0 ? nodes.local_bytes : settings.local_bytes;
  return {
      .threads = threads(nodes),
      .memory_bytes = memory(nodes).bytes == 0 ? kAmpleBytes : task_bytes(nodes),
      .slice_bytes = bytes_per_second == 0 ? UINT64_MAX : time_slice_bytes(slice_seconds, bytes_per_second),
      .local_bytes = settings.exchange == "files" ? 0 : local_bytes / nodes.ranks_per_node,
      .bytes_per_second = bytes_per_second};
}

Settings Proposal::job_settings(const NodeClass& nodes) const {
  Settings of_job = settings;
  of_job.unattended = true;
  of_job.max_seconds =
      std::min(nodes.limit_seconds, settings.max_seconds > 0 ? settings.max_seconds : INFINITY);
  return of_job;
}

BigNodePolicy Proposal::big_node_policy() const {
  return {uses_big_node && cluster.big_class() != nullptr, big_task_bytes(), settings.big_levels};
}

KeyLayout Proposal::layout() const {
  KeyLayout chosen = KeyLayout::choose(params, settings);
  chosen.batch_parts = settings.batch_parts;
  return chosen;
}

double Proposal::visibility_seconds() const {
  return settings.visibility_seconds.value_or(kSharedDelaySeconds);
}

const char* Proposal::job_name() const {
  if (work == JobWork::kPrivate) return signs ? "sign" : "decrypt";
  return work == JobWork::kKeygen ? "keygen" : "encrypt";
}

u64 Proposal::least_scratch_bytes() const {
  const ScratchNeed need = scratch_need();
  for (const u64 bytes : {need.checkpoint_bytes, need.least_bytes(true)}) {
    Proposal tight = *this;
    tight.settings.scratch_bytes = bytes;
    try {
      if (bytes == 0) continue;
      tight.graph();
      return bytes;
    } catch (const Error& error) {
      if (error.status() != Status::kUsage && error.status() != Status::kStorage) throw;
    }
  }
  return need.least_bytes();
}

Fleet Proposal::planned_fleet(double bytes_per_second) const {
  const NodeClass& nodes = cluster.top_class();
  const Fleet fleet(nodes.top_nodes() * nodes.ranks_per_node, worker(nodes, bytes_per_second));
  return scratch_need().shares(job_settings(nodes), fleet).applied_to(fleet);
}

Graph Proposal::graph(double bytes_per_second) const {
  const Fleet fleet = planned_fleet(bytes_per_second);
  const Planner planner(fleet, big_node_policy(),
                        scratch_need().share_out(job_settings(cluster.top_class()), segment_limbs(), fleet));
  planner.require_a_way();
  return {planner, std::make_shared<PlanStore>()};
}

Node Proposal::goal(const Graph& graph) const {
  if (work == JobWork::kKeygen) return whole_key(layout(), graph);
  const bool secret = work == JobWork::kPrivate;
  KeyMath math(graph, {.key = "key", .integer_file = {.path = "in"}, .out = "out"}, key_of(*this),
               secret ? root_way(params, false) : RootWay::kNone, PublicKey::body_offset_bytes(params));
  (signs ? sign_job() : (secret ? decap_job() : encap_job())).plan(math);
  InputFile ciphertext{.path = "in"};
  if (secret && !signs && params.key_bytes() > settings.segment_bytes)
    ciphertext.unhashed_bytes = params.key_bytes();
  return after_digests({ciphertext}, settings.segment_bytes, math.goal());
}

}  // namespace pqrsa
