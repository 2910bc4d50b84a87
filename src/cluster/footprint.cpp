#include "cluster/footprint.h"

#include <fmt/format.h>

#include "arith/tree.h"
#include "base/units.h"
#include "huge/planner.h"
#include "huge/tile_plan.h"

namespace pqrsa {
namespace {

// What a job on a key holds beside its largest product, in lengths of N, when no budget makes it spare.
// The private-key operation also keeps each level of its tree above the leaves.
constexpr u64 kPublicShare = 6, kPrivateShare = 7;
constexpr u64 kLeafBytes = 8 * kMiB, kMostLeaves = 4096;

Error cannot_fit(const std::string& problem, const std::string& hint) {
  return {Status::kUsage, "the run cannot fit: " + problem, hint};
}

}  // namespace

RankMemory Proposal::memory(const NodeClass& nodes) const {
  const u64 given = nodes.big ? settings.big_memory_bytes : settings.memory_bytes;
  return {given != 0 ? given : nodes.rank_memory_bytes(), nodes.cores};
}

u64 Proposal::threads(const NodeClass& nodes) const {
  return memory(nodes).bytes == 0 ? nodes.cores : memory(nodes).threads();
}

u64 Proposal::task_bytes(const NodeClass& nodes) const { return memory(nodes).task_bytes(); }

std::pair<u64, u64> Proposal::tree_task_bytes() const {
  u64 least = UINT64_MAX, most = 0;
  for (const NodeClass& nodes : cluster.classes) {
    if (!nodes.tree) continue;
    least = std::min(least, task_bytes(nodes));
    most = std::max(most, task_bytes(nodes));
  }
  return {least, least == 0 ? 0 : most};
}

u64 Proposal::big_task_bytes() const {
  return cluster.big_class() != nullptr ? task_bytes(*cluster.big_class()) : 0;
}

ScratchNeed Proposal::scratch_need() const {
  return work == Work::kKeygen ? ScratchNeed::of_keygen(params)
                               : ScratchNeed::of_key_use(params, work == Work::kPrivate);
}

Footprint require_fit(const Proposal& proposal) {
  const Cluster& cluster = proposal.cluster;
  const Settings& settings = proposal.settings;
  const ScratchNeed need = proposal.scratch_need();
  need.share_out(settings.scratch_bytes);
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

  const u64 key_bytes = proposal.params.key_bytes(), half = ceil_div(need.product_limbs, 2),
            whole_bytes = product_of_bytes(2 * half);
  const u64 ordinary = proposal.tree_task_bytes().second;
  Footprint print{whole_bytes, 2 * half * kLimbBytes, 0};
  if (ordinary != 0 && whole_bytes > std::max(ordinary, proposal.big_task_bytes())) {
    std::optional<TilePlan> plan = TilePlan::choose(half, half, 2 * half, proposal.tree_task_bytes().first);
    if (!plan) plan = TilePlan::choose(half, half, 2 * half, ordinary);
    if (!plan) {
      throw cannot_fit(
          "its largest product cannot be cut into tiles for these nodes",
          fmt::format("give a rank {} of memory or more", format_size(least_memory_for_tiles(half, half))));
    }
    print = {plan->memory_bytes(), plan->peak_bytes(), plan->all_tasks()};
  }
  const u64 leaves = std::clamp<u64>(key_bytes / kLeafBytes, 1, kMostLeaves);
  if (proposal.work == Work::kKeygen) {
    const KeyLayout layout = KeyLayout::choose(proposal.params, settings);
    print.scratch_bytes += need.held_bytes;
    print.files += layout.params.dummy ? 0 : layout.batches();
  } else {
    const bool secret = proposal.work == Work::kPrivate;
    print.scratch_bytes += key_bytes * (secret ? kPrivateShare + ceil_log2(leaves) + 1 : kPublicShare);
    print.files += secret ? 2 * leaves : 0;
  }
  if (settings.scratch_bytes != 0)
    print.scratch_bytes = std::min(print.scratch_bytes, settings.scratch_bytes);
  print.files += ceil_div(print.scratch_bytes, settings.segment_bytes);
  for (const NodeClass& nodes : cluster.classes)
    print.files += 4 * nodes.count;  // A lease, a checkpoint and a job's two files.

  if (cluster.quota_bytes != 0 && print.scratch_bytes > cluster.quota_bytes) {
    throw cannot_fit(
        fmt::format("it needs {} of scratch space, and the quota is {}", format_size(print.scratch_bytes),
                    format_size(cluster.quota_bytes)),
        need.least_bytes() <= cluster.quota_bytes
            ? fmt::format("set scratch to at most the quota; from {} up it works, at the cost of time",
                          format_size(need.least_bytes()))
            : fmt::format("even with scratch set it needs {}: raise the quota, or choose a smaller key",
                          format_size(need.least_bytes())));
  }
  if (print.files > cluster.max_files) {
    throw cannot_fit(fmt::format("it holds up to {} files, and max_files is {}", format_count(print.files),
                                 format_count(cluster.max_files)),
                     "raise batch_primes, segment_size or the nodes' memory, or have the limit raised");
  }
  return print;
}

}  // namespace pqrsa
