// The phases of a simulated task: what each moves, through which queues, and what it leaves.
#include <fmt/format.h>

#include "base/units.h"
#include "campaign/forecast/cost_model.h"
#include "campaign/forecast/simulated_job.h"
#include "jobs/key_use/private_key.h"

namespace pqrsa {
namespace {

constexpr u64 kColumnTiles = 0, kRowTiles = 1;
constexpr u64 kPieceBytes = kGiB;  // The most that one transfer puts in a queue at once.

// With their sizes. A long integer is cut into segments, which come before its head.
std::vector<HeldShard> shards_of(const Task& task, u64 segment_limbs) {
  if (task.is_volatile() && !task.holds) return {};
  std::vector<std::string> names{file_of(task)};
  if (task.operation == SumBlindings::kOperation)
    names.insert(names.begin(), task.step.as<SumBlindings>().product);
  if (task.operation == "confirm_root") names.emplace_back(kRootCheckName);
  const u64 limbs = task.cost.held_limbs.value_or(task.cost.written_limbs) / names.size();
  const bool is_cut = task.may_hold && limbs > segment_limbs && head_of(task.name).empty();
  std::vector<HeldShard> shards;
  for (const std::string& name : names) {
    for (u64 at = 0; is_cut && at < limbs; at += segment_limbs) {
      shards.push_back({.name = fmt::format("{}/plain-{:05}.h5", parts_of(name), at / segment_limbs),
                        .bytes = std::min(segment_limbs, limbs - at) * kLimbBytes});
    }
    shards.push_back({.name = name, .bytes = is_cut ? 0 : limbs * kLimbBytes});
  }
  return shards;
}

}  // namespace

double SimulatedJob::served(Queue& queue, double bytes, double bytes_per_second) const {
  if (bytes == 0) return now_;
  return queue.free_at = std::max(queue.free_at, now_) + bytes / bytes_per_second;
}

void SimulatedJob::wait(Rank& own, double Waits::*kind, double seconds) const {
  if (seconds <= 0) return;
  own.wait = &(own.stage->waits.*kind);
  *own.wait += seconds / real(ranks_.size());
  own.until += seconds;
}

void SimulatedJob::begin_spill(u64 rank, u64 bytes) {
  Rank& own = ranks_[rank];
  const WorkerInfo& worker = nodes_.fleet[rank];
  if (own.store.disk_bytes() > worker.local_bytes) {
    throw simulation_failed(fmt::format("{} leaves rank {} with {} more than its memory and its disk hold",
                                        own.task.value().name, rank,
                                        format_size(own.store.disk_bytes() - worker.local_bytes)));
  }
  run_.most_local_bytes = std::max(run_.most_local_bytes, own.store.disk_bytes());
  own.stage->local_bytes += real(bytes);
  own.spill_bytes = bytes;
}

void SimulatedJob::spill(Rank& own) {
  const u64 bytes = std::min(own.spill_bytes, kPieceBytes);
  own.spill_bytes -= bytes;
  wait(own, &Waits::local_disk, served(own.host->disk, real(bytes), nodes_.links.local) - now_);
}

void SimulatedJob::use_filesystem(Rank& own, double bytes) {
  const double end = std::max(served(own.host->filesystem, bytes, nodes_.links.node_filesystem),
                              served(filesystem_, bytes, nodes_.links.filesystem));
  own.record.io_seconds += end - now_;
  wait(own, &Waits::filesystem, end - now_);
}

void SimulatedJob::make_room(u64 rank) {
  const Task& task = ranks_[rank].task.value();
  const u64 memory_bytes = nodes_.fleet[rank].memory_bytes;
  if (task.memory_bytes > memory_bytes) throw simulation_failed(task.name + " exceeds its rank's memory");
  begin_spill(rank, ranks_[rank].store.make_room(memory_bytes, task.memory_bytes, task.held_bytes));
}

// By rank. A task reads as much of one operand as of another, and evenly from all its shards. What no rank
// holds is left in `file_bytes`.
std::map<u64, SimulatedJob::Supply> SimulatedJob::supplies_for(Rank& own) const {
  const Task& task = own.task.value();
  std::map<u64, Supply> supplies;
  const auto add = [&](u64 holder, const SimulatedRankStore::Key& key, double bytes) {
    Supply& supply = supplies[holder];
    supply.bytes += bytes;
    supply.from_disk += bytes * ranks_[holder].store.share_on_disk(key);
  };
  if (const std::optional<ExchangeRole>& exchange = task.exchange) {
    std::map<u64, double> tiles;
    for (const u64 holder : exchange->holders) ++tiles[holder];
    for (const auto& [holder, count] : tiles) {
      add(holder, {exchange->inputs.group, exchange->spent_bytes != 0 ? kColumnTiles : kRowTiles},
          real(task.cost.fetched_limbs * kLimbBytes) * count / real(exchange->holders.size()));
    }
  }
  own.file_bytes = real(task.cost.read_limbs * kLimbBytes);
  const std::set<std::string> operands = operands_read(task);
  const double each = operand_bytes(task) / real(std::max<u64>(1, operands.size()));
  for (const std::string& name : operands) {
    if (run_.keystreams.contains(name)) own.file_bytes -= each;
    const std::string parts = parts_of(name) + "/";
    const auto known = integer_bytes_.find(name);
    for (const HeldShard& shard : task.held) {
      if (shard.bytes == 0 || (shard.name != name && !shard.name.starts_with(parts))) continue;
      const u64 whole = known == integer_bytes_.end() ? 0 : known->second;
      const double bytes = each * real(shard.bytes) / real(std::max(whole, shard.bytes));
      add(shard.rank, {kShardGroup, shard.id}, bytes);
      own.file_bytes -= bytes;
    }
  }
  own.file_bytes = std::max(0.0, std::round(own.file_bytes));
  return supplies;
}

void SimulatedJob::begin_fetches(Rank& own) const {
  own.supplies = supplies_for(own);
  for (const auto& [holder, supply] : own.supplies)
    own.fetches = std::max(own.fetches, static_cast<u64>(std::ceil(supply.bytes / real(kPieceBytes))));
  if (own.fetches == 0) return;
  const auto count = real(own.fetches);
  for (auto& [holder, supply] : own.supplies) supply = {supply.bytes / count, supply.from_disk / count};
  own.time.opening /= count;
}

// The wire's rate is that of a rank which sends as much as it receives, so each takes half.
void SimulatedJob::fetch(u64 rank) {
  Rank& own = ranks_[rank];
  const Links& links = nodes_.links;
  const double wire = 2 * links.wire / own.time.wire_factor;
  double network = now_, disk = now_, from_ranks = 0, from_hosts = 0;
  for (const auto& [holder, supply] : own.supplies) {
    Rank& other = ranks_[holder];
    disk = std::max(disk, served(other.host->disk, supply.from_disk, links.local));
    const double sent = holder == rank ? 0 : supply.bytes, carried = other.host == own.host ? 0 : sent;
    network =
        std::max({network, served(other.wire, sent, wire), served(other.host->out, carried, links.network)});
    from_ranks += sent;
    from_hosts += carried;
  }
  network = std::max(
      {network, served(own.wire, from_ranks, wire), served(own.host->in, from_hosts, links.network)});
  --own.fetches;
  own.stage->network_bytes += from_ranks;
  const double seconds = std::max(network, disk) - now_, hidden = own.time.hidden_by(seconds);
  own.time.arithmetic -= hidden;
  wait(own, &Waits::arithmetic, hidden);
  wait(own, disk > network ? &Waits::local_disk : &Waits::network, seconds - hidden);
}

void SimulatedJob::keep(u64 rank) {
  Rank& own = ranks_[rank];
  const Task& task = own.task.value();
  own.made = shards_of(task, run_.segment_limbs);
  u64 spilled = 0;
  for (HeldShard& shard : own.made) {
    shard.rank = rank;
    shard.id = ++last_id_;
    if (task.holds) spilled += own.store.keep({kShardGroup, shard.id}, shard.bytes);
  }
  if (const std::optional<ExchangeRole>& exchange = task.exchange; exchange && exchange->tile_bytes != 0) {
    spilled += own.store.keep({exchange->inputs.group, exchange->spent_bytes != 0 ? kRowTiles : kColumnTiles},
                              exchange->tile_bytes);
  }
  begin_spill(rank, spilled);
}

void SimulatedJob::write(Rank& own) {
  const Task& task = own.task.value();
  if (!task.is_volatile()) {
    const double bytes =
        real(task.cost.written_limbs * kLimbBytes) * (task.operation == SumBlindings::kOperation ? 2 : 1);
    own.stage->written_bytes += bytes;
    own.record.written_bytes = static_cast<u64>(bytes);
    use_filesystem(own, bytes);
  }
  wait(own, &Waits::filesystem, own.time.latency);
}

void SimulatedJob::publish(Rank& own) {
  const Task& task = own.task.value();
  if (task.exchange && task.exchange->spent_bytes != 0) {
    for (const u64 holder : task.exchange->holders)
      ranks_[holder].store.release({task.exchange->inputs.group, kColumnTiles}, task.exchange->spent_bytes);
  }
  if (is_keystream(task)) run_.keystreams.insert(task.name);
  for (const HeldShard& shard : own.made) {
    if (!task.holds) run_.catalog.add(shard.name, shard.bytes);
    if (!task.may_hold) continue;
    if (const std::string head = head_of(shard.name); !head.empty()) {
      part_bytes_[head] += shard.bytes;
    } else {
      integer_bytes_[shard.name] = shard.bytes + std::exchange(part_bytes_[shard.name], 0);
    }
  }
  if (run_.catalog.bytes() > run_.budget_bytes) {
    throw simulation_failed(fmt::format("{} takes the run {} past its budget", task.name,
                                        format_size(run_.catalog.bytes() - run_.budget_bytes)));
  }
}

}  // namespace pqrsa
