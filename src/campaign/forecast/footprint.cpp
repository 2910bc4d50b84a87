#include "campaign/forecast/footprint.h"

#include <fmt/format.h>

#include <cmath>

#include "base/units.h"
#include "campaign/forecast/price.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/keygen/prime_batches.h"

namespace pqrsa {
namespace {

constexpr double kMostSavingShare = 0.1;  // As the master has it.

// `bytes` is the most that the job's integers take at once. Ranks move them to their disks only when tasks
// and tiles need the memory.
HeldShares held_shares_of(const Proposal& proposal, const Fleet& fleet, bool in_ranks, double bytes) {
  const double ranks = real(fleet.size()), room = ranks * real(fleet[0].store_bytes);
  const WorkerInfo whole = proposal.worker(proposal.cluster.top_class(), 0);
  const double held = in_ranks ? bytes : std::min(bytes, room);
  const double spare = std::max(ranks * real(whole.memory_bytes - fleet[0].memory_bytes),
                                ranks * real(whole.memory_bytes) / 2);
  return {held / bytes, held == 0 || whole.local_bytes == 0 ? 0 : std::max(0.0, 1 - spare / held)};
}

// One is due after each interval, as far as they keep within their share of the time. It saves what is new
// of the integers that the job cannot do without. `as_files` is the price if ranks held nothing.
void add_checkpoints(Price& price, const Proposal& proposal, const CostModel& model, const HeldShares& shares,
                     const Price& as_files) {
  const Time work = price.total().time();
  if (work.seconds == 0) return;
  const double bytes = shares.held * real(proposal.scratch_need().checkpoint_bytes),
               disks = model.links().local * real(proposal.cluster.top_class().top_nodes()),
               per_byte = std::max(1 / model.bytes_per_second(), shares.spilled / disks);
  const double each = bytes * per_byte,
               period = std::max(proposal.settings.checkpoint_seconds, each / kMostSavingShare);
  price.loss_seconds = std::min(work.seconds, std::max(period, price.exchange_seconds) + each);
  // Within its share of the time, the master still saves at the moments when less than all is new.
  double saved = 0;
  for (u64 i = 0; i < price.stages.size(); ++i) {
    const StagePrice& stage = price.stages[i];
    saved += std::min(bytes * stage.time().seconds / period,
                      as_files.stages.at(i).written_bytes - stage.written_bytes);
  }
  saved = std::min(saved, bytes * std::floor(work.seconds / proposal.settings.checkpoint_seconds));
  if (saved == 0) return;
  const double seconds = saved * per_byte;
  price.stages.push_back({.stage = "checkpoint",
                          .timing = {{seconds, seconds * work.core_seconds / work.seconds}},
                          .moved_bytes = saved,
                          .written_bytes = saved,
                          .peak = price.peak});
}

// The price of the proposal's graph, with its checkpoints.
Price price_with_store(const Proposal& proposal, const CostModel& model) {
  const double speed = model.product_speed(proposal.cluster.top_class());
  const Graph graph = proposal.graph(speed);
  const Node goal = proposal.goal(graph);
  Price as_files = price_of(goal, model, graph.segment_limbs());
  const Fleet fleet = proposal.planned_fleet(speed);
  if (speed == 0 || fleet[0].store_bytes == 0) return as_files;
  const HeldShares held_shares =
      held_shares_of(proposal, fleet, graph.planner().scratch().in_ranks, as_files.peak.bytes);
  Price price = price_of(goal, model, graph.segment_limbs(), held_shares);
  add_checkpoints(price, proposal, model, held_shares, as_files);
  return price;
}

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
    if (nodes.memory_bytes == 0 || given <= nodes.memory_bytes / nodes.ranks_per_node) continue;
    throw cannot_fit(fmt::format("a rank is given {}, and [nodes.{}] has {}{}", format_size(given),
                                 nodes.name, format_size(nodes.memory_bytes / nodes.ranks_per_node),
                                 nodes.ranks_per_node == 1 ? "" : " for each"),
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
    return price_with_store(proposal, model);
  } catch (const NoRoomForTiles&) {
    const u64 half = ceil_div(proposal.scratch_need().product_limbs, 2);
    throw cannot_fit(
        "its largest product cannot be cut into tiles for these nodes",
        fmt::format("give a rank {} of memory or more", format_size(least_memory_for_tiles(half, half))));
  }
}

// Spent files stay for the visibility delay, so the disk also holds as much as can be written in that time.
// Under a budget, products wait for room instead.
Price price_as_set(const Proposal& proposal, const std::vector<Rates>& rates) {
  const Settings& settings = proposal.settings;
  require_memory(proposal);
  if (const ScratchNeed need = proposal.scratch_need(); settings.scratch_bytes != 0) {
    Settings of_job = settings;  // Its complaint names the least that these nodes can do with.
    of_job.has_peers = proposal.least_scratch_bytes() < need.least_bytes();
    need.share_out(of_job, proposal.segment_limbs(), proposal.planned_fleet());
  }
  const CostModel model(proposal, rates);
  Price price = price_graph(proposal, model);
  for (StagePrice& stage : price.stages) {
    const auto factor = proposal.corrections.find({proposal.work, stage.stage});
    if (factor == proposal.corrections.end()) continue;
    for (Time* time : {&stage.timing.busy, &stage.timing.slack})
      *time = {time->seconds * factor->second, time->core_seconds * factor->second};
  }
  const StagePrice total = price.total();
  const double lingering =
      proposal.visibility_seconds() * model.bytes_per_second() * total.written_bytes / total.moved_bytes;
  double job_files = 0;  // A lease, a checkpoint and a job's two files.
  for (const NodeClass& nodes : proposal.cluster.classes) job_files += real(4 * nodes.count);
  const auto as_seen = [&](DiskUsage& peak, double written_bytes) {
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

// Nothing if it does not fit.
std::optional<Price> price_if(bool uses_big_node, Proposal proposal, const std::vector<Rates>& rates) {
  proposal.uses_big_node = uses_big_node;
  try {
    return price_as_set(proposal, rates);
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return std::nullopt;
  }
}

double total_seconds(const Price& price) { return price.total().time().seconds; }

bool is_faster(const std::optional<Price>& a, const std::optional<Price>& b) {
  return a && (!b || total_seconds(*a) < total_seconds(*b));
}

}  // namespace

Price require_fit(const Proposal& proposal, const std::vector<Rates>& rates) {
  const bool may_choose =
      proposal.work != JobWork::kKeygen && proposal.uses_big_node && proposal.cluster.big_class() != nullptr;
  const std::optional<Price> without = may_choose ? price_if(false, proposal, rates) : std::nullopt;
  if (!without) return price_as_set(proposal, rates);
  const std::optional<Price> with = rates.empty() ? std::nullopt : price_if(true, proposal, rates);
  return is_faster(with, without) ? *with : *without;
}

std::optional<BigNodeChoice> BigNodeChoice::of(const Proposal& proposal, const std::vector<Rates>& rates) {
  if (proposal.cluster.big_class() == nullptr) return std::nullopt;
  std::optional<Price> with = price_if(true, proposal, rates);
  if (with && !with->needs_big_node) {
    if (!proposal.graph().planner().scratch().in_ranks) return std::nullopt;
    with.reset();  // The budget has no room to hand the integers over.
  }
  const std::optional<Price> without = price_if(false, proposal, rates);
  if (!with && !without) return std::nullopt;
  BigNodeChoice choice{proposal.work == JobWork::kKeygen || is_faster(with, without)};
  if (with) choice.seconds_with = total_seconds(*with);
  if (without) choice.seconds_without = total_seconds(*without);
  return choice;
}

std::string BigNodeChoice::text(const std::string& job) const {
  const auto takes = [](std::optional<double> seconds) {
    return seconds ? "takes " + format_duration(*seconds) : "does not fit";
  };
  const bool costs = seconds_with.value_or(INFINITY) > seconds_without.value_or(INFINITY);
  return fmt::format("With the large-memory node, {} {}. Without that node, it {}. {}\n", job,
                     takes(seconds_with), takes(seconds_without),
                     !used   ? "So submit leaves the node out."
                     : costs ? "The node costs time; to do without it, remove its class."
                             : "So submit uses the node.");
}

u64 least_top_nodes(Proposal proposal) {
  const std::string name = proposal.cluster.top_class().name;
  for (NodeClass& other : proposal.cluster.classes) other.tree = other.name == name;
  NodeClass& nodes = *std::ranges::find(proposal.cluster.classes, name, &NodeClass::name);
  u64 least = nodes.min_nodes, enough = nodes.top_nodes();
  for (u64 trial = least; least < enough; trial = (least + enough) / 2) {
    nodes.max_nodes = trial;
    if (price_if(proposal.uses_big_node, proposal, {})) {
      enough = trial;
    } else {
      least = trial + 1;
    }
  }
  return enough;
}

void require_affordable(const Proposal& proposal, double core_hours) {
  const u64 cap = proposal.cluster.max_core_hours;
  if (cap == 0 || core_hours <= real(cap)) return;
  throw cannot_fit(
      fmt::format("it takes about {:.0f} core-hours, and max_core_hours is {}", core_hours, cap),
      fmt::format("raise that, or choose a key of about {}",
                  format_size(static_cast<u64>(real(proposal.params.key_bytes()) * real(cap) / core_hours))));
}

// The job's own graph is walked, as one such rank would plan it.
void require_memory_for(JobWork work, const KeyInfo& key, const Settings& settings) {
  constexpr u64 kAmpleKeyLengths = 64;
  if (settings.for_other_nodes || settings.primes_only || big_node_policy(settings).designated ||
      settings.memory().task_bytes() >= kAmpleKeyLengths * key.params.key_bytes())
    return;
  Proposal proposal{work, key.params, settings, {}, key.modulus_bits};
  proposal.settings.exchange = "files";
  proposal.settings.scratch_bytes = 0;
  proposal.cluster.classes = {{.cores = settings.wanted_threads}};
  try {
    price_of(proposal.goal(proposal.graph()), CostModel(proposal, {}), proposal.segment_limbs());
  } catch (const NoRoomForTiles& error) {
    // The walk has stopped at the first that does not fit, and the hint must do for the largest.
    const u64 half = ceil_div(proposal.scratch_need().product_limbs, 2);
    throw NoRoomForTiles(
        std::ranges::max({error.sizes, ProductSizes{half, half, 2 * half}}, {},
                         [](const ProductSizes& sizes) { return sizes.long_limbs + sizes.short_limbs; }),
        true);
  }
}

void require_memory_to_search(const Manifest& manifest, const Settings& settings) {
  const u64 primes = manifest.layout.as<SearchLayout>().batch_primes, needed = search_task_bytes(primes);
  if (settings.for_other_nodes || needed <= settings.memory().task_bytes()) return;
  throw Error(Status::kUsage,
              fmt::format("a batch of {} primes does not fit a rank's memory", format_count(primes)),
              fmt::format("give --memory {}MiB or more, or a smaller --batch-primes",
                          settings.memory().least_bytes_for(needed) / kMiB));
}

void require_memory_for_key(const Manifest& manifest, const Settings& settings) {
  const KeyParams params = KeyParams::from_json(manifest.params.json());
  if (!params.dummy) require_memory_to_search(manifest, settings);
  require_memory_for(JobWork::kKeygen, {params}, settings);
}

}  // namespace pqrsa
