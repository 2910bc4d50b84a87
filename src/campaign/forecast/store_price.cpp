#include "campaign/forecast/store_price.h"

namespace pqrsa {
namespace {

constexpr double kMostSavingShare = 0.1;  // As the master has it.

// `bytes` is the most that the job's integers take at once. Ranks move them to their disks only when tasks
// and tiles need the memory.
Residence residence_of(const Proposal& proposal, const Fleet& fleet, bool in_ranks, double bytes) {
  const double ranks = real(fleet.size()), room = ranks * real(fleet[0].store_bytes);
  const WorkerInfo whole = proposal.worker(proposal.cluster.top_class(), 0);
  const double held = in_ranks ? bytes : std::min(bytes, room);
  const double spare = std::max(ranks * real(whole.memory_bytes - fleet[0].memory_bytes),
                                ranks * real(whole.memory_bytes) / 2);
  return {held / bytes, held == 0 || whole.local_bytes == 0 ? 0 : std::max(0.0, 1 - spare / held)};
}

// One is due after each interval, as far as they keep within their share of the time. It saves what is new
// of the integers that the job cannot do without.
void add_checkpoints(Price& price, const Proposal& proposal, const CostModel& model, double bytes,
                     double made_bytes) {
  const Time work = price.total().time();
  if (work.seconds == 0) return;
  const double each = bytes / model.bytes_per_second(),
               period = std::max(proposal.settings.checkpoint_seconds, each / kMostSavingShare);
  price.loss_seconds = std::min(work.seconds, period + each);
  const double count = std::floor(std::min(work.seconds / period, made_bytes / bytes)),
               seconds = count * each;
  if (count == 0) return;
  price.stages.push_back({.stage = "checkpoint",
                          .timing = {{seconds, seconds * work.core_seconds / work.seconds}},
                          .moved_bytes = count * bytes,
                          .written_bytes = count * bytes,
                          .peak = price.peak});
}

}  // namespace

Price price_with_store(const Proposal& proposal, const CostModel& model) {
  const double speed = model.product_speed(proposal.cluster.top_class());
  const Graph graph = proposal.graph(speed);
  const Node goal = proposal.goal(graph);
  Price as_files = price_of(goal, model, graph.segment_limbs());
  const Fleet fleet = proposal.planned_fleet(speed);
  if (speed == 0 || fleet[0].store_bytes == 0) return as_files;
  const Residence residence =
      residence_of(proposal, fleet, graph.planner().scratch().in_ranks, as_files.peak.bytes);
  Price price = price_of(goal, model, graph.segment_limbs(), residence);
  add_checkpoints(price, proposal, model, residence.held * real(proposal.scratch_need().checkpoint_bytes),
                  as_files.total().written_bytes - price.total().written_bytes);
  return price;
}

}  // namespace pqrsa
