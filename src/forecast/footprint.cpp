#include "forecast/footprint.h"

#include <fmt/format.h>

#include "base/units.h"

namespace pqrsa {
namespace {

// For a run whose filesystem is not at hand.
constexpr double kSharedDelaySeconds = 120;

Error cannot_fit(const std::string& problem, const std::string& hint) {
  return {Status::kUsage, "the run cannot fit: " + problem, hint};
}

void require_memory(const Proposal& proposal) {
  const Cluster& cluster = proposal.cluster;
  const Settings& settings = proposal.settings;
  for (const NodeClass& nodes : cluster.classes) {
    const u64 given = nodes.big ? settings.big_memory_bytes : settings.memory_bytes;
    if (const RankMemory memory = proposal.memory(nodes); memory.bytes != 0 && memory.task_bytes() == 0) {
      throw cannot_fit(
          fmt::format("a rank of [nodes.{}] has only {}", nodes.name, format_size(memory.bytes)),
          fmt::format("give a rank {} of memory or more", format_size(memory.least_bytes_for(0))));
    }
    if (nodes.memory_bytes == 0 || given <= nodes.memory_bytes) continue;
    throw cannot_fit(fmt::format("a rank is given {}, and [nodes.{}] has {}", format_size(given), nodes.name,
                                 format_size(nodes.memory_bytes)),
                     fmt::format("lower {}, or leave it out", nodes.big ? "big_memory" : "memory"));
  }
}

void require_disk(const Proposal& proposal, u64 bytes, u64 files) {
  const Cluster& cluster = proposal.cluster;
  if (cluster.quota_bytes != 0 && bytes > cluster.quota_bytes) {
    const u64 least = proposal.least_scratch_bytes();
    throw cannot_fit(
        fmt::format("it needs {} of scratch space, and the quota is {}", format_size(bytes),
                    format_size(cluster.quota_bytes)),
        least <= cluster.quota_bytes
            ? fmt::format("set scratch to at most the quota; from {} up it works, at the cost of time",
                          format_size(least))
            : fmt::format("even with scratch set it needs {}: raise the quota, or choose a smaller key",
                          format_size(std::min(bytes, least))));
  }
  if (files > cluster.max_files) {
    throw cannot_fit(fmt::format("it holds up to {} files, and max_files is {}", format_count(files),
                                 format_count(cluster.max_files)),
                     "raise batch_primes, segment_size or the nodes' memory, or have the limit raised");
  }
}

Price price_graph(const Proposal& proposal, const CostModel& model) {
  try {
    const Graph graph = proposal.graph(model.slice_bytes());
    return price_of(proposal.goal(graph), model, graph.segment_limbs());
  } catch (const NoRoomForTiles&) {
    const u64 half = ceil_div(proposal.scratch_need().product_limbs, 2);
    throw cannot_fit(
        "its largest product cannot be cut into tiles for these nodes",
        fmt::format("give a rank {} of memory or more", format_size(least_memory_for_tiles(half, half))));
  }
}

}  // namespace

// Spent files stay for the visibility delay, so the disk also holds as much as can be written in that time.
// Under a budget, products wait for room instead.
Price require_fit(const Proposal& proposal, const std::vector<Rates>& rates) {
  const Settings& settings = proposal.settings;
  if (const ScratchNeed need = proposal.scratch_need(); settings.scratch_bytes != 0) {
    Settings of_job = settings;  // Its complaint names the least that these nodes can do with.
    of_job.has_peers = proposal.least_scratch_bytes() < need.least_bytes();
    need.share_out(of_job);
  }
  require_memory(proposal);
  const CostModel model(proposal, rates);
  Price price = price_graph(proposal, model);
  const StagePrice total = price.total();
  const double lingering = settings.visibility_seconds.value_or(kSharedDelaySeconds) *
                           model.bytes_per_second() * total.written_bytes / total.moved_bytes;
  double job_files = 0;  // A lease, a checkpoint and a job's two files.
  for (const NodeClass& nodes : proposal.cluster.classes) job_files += real(4 * nodes.count);
  const auto as_seen = [&](Holding& peak, double written_bytes) {
    peak.bytes = std::max(peak.bytes, std::min(peak.bytes + lingering, written_bytes));
    if (settings.scratch_bytes != 0) peak.bytes = std::min(peak.bytes, real(settings.scratch_bytes));
    peak.files += job_files;
  };
  double written_bytes = 0;
  for (StagePrice& stage : price.stages) as_seen(stage.peak, written_bytes += stage.written_bytes);
  as_seen(price.peak, written_bytes);
  require_disk(proposal, static_cast<u64>(price.peak.bytes), static_cast<u64>(price.peak.files));
  return price;
}

void require_affordable(const Proposal& proposal, double core_hours) {
  const u64 cap = proposal.cluster.max_core_hours;
  if (cap == 0 || core_hours <= real(cap)) return;
  throw cannot_fit(
      fmt::format("it takes about {:.0f} core-hours, and max_core_hours is {}", core_hours, cap),
      fmt::format("raise that, or choose a key of about {}",
                  format_size(static_cast<u64>(real(proposal.params.key_bytes()) * real(cap) / core_hours))));
}

}  // namespace pqrsa
