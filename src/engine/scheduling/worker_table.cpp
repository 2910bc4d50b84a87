#include "engine/scheduling/worker_table.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace pqrsa {

bool WorkerTable::any(const std::function<bool(const WorkerState&)>& test) const {
  return std::ranges::any_of(states_, test);
}

Fleet WorkerTable::fleet() const {
  Fleet fit;
  for (const WorkerState& state : states_) {
    if (state.fit()) fit.push_back(*state.info);
  }
  return fit;
}

void WorkerTable::join(u64 rank, WorkerInfo info) {
  cores_ += info.threads;
  states_[rank].planned = info;
  states_[rank].info = std::move(info);
  idle_.push_back(rank);
}

void WorkerTable::put_big_node_last() {
  idle_.sort([&](u64 a, u64 b) { return !states_[a].info->big && states_[b].info->big; });
}

std::list<u64>::const_iterator WorkerTable::begin_task(std::list<u64>::const_iterator rank, Task task,
                                                       double now) {
  WorkerState& state = states_[*rank];
  busy_cores_ += state.info->threads;
  state.task = std::move(task);
  state.started = state.heard = state.looked = now;
  state.recorded_seconds = 0;
  state.work_at_start.reset();
  state.work_done = 0;
  return idle_.erase(rank);
}

Task WorkerTable::end_task(u64 rank) {
  WorkerState& state = states_[rank];
  CHECK(state.task && state.info);
  busy_cores_ -= state.info->threads;
  if (std::exchange(state.hung, false)) hung_cores_ -= state.info->threads;
  if (!state.barred) idle_.push_back(rank);
  if (const std::optional<u64> source = std::exchange(state.source, {})) --states_[*source].readers;
  return *std::exchange(state.task, std::nullopt);
}

void WorkerTable::mark_hung(u64 rank) {
  if (!std::exchange(states_[rank].hung, true)) hung_cores_ += states_[rank].info->threads;
}

void WorkerTable::bar(u64 rank) {
  states_[rank].barred = true;
  idle_.remove(rank);
}

bool TileTable::has_room(u64 rank, const Task& task, u64 shard_bytes) const {
  const WorkerInfo &worker = *workers_[rank].info, &planned = workers_[rank].planned;
  if (task.fills_rank) return held_bytes_[rank] == 0;
  const u64 bytes = held_bytes_[rank] + (task.exchange ? task.exchange->tile_bytes : 0) + task.memory_bytes;
  // Else a quick rank would fill its disk while the others have memory to spare.
  if (task.exchange && !task.exchange->may_spill && bytes > worker.tile_memory_bytes()) return false;
  const u64 beyond_share = shard_bytes - std::min(shard_bytes, planned.store_bytes);
  const bool has_tiles = task.exchange || held_bytes_[rank] != 0;
  const u64 memory_bytes = has_tiles ? planned.tile_memory_bytes() : planned.memory_bytes;
  if (bytes + beyond_share <= memory_bytes + planned.local_bytes) return true;
  // A task that was not planned for may have what the shards leave of theirs.
  return !task.exchange && bytes + shard_bytes <= memory_bytes + planned.local_bytes + planned.store_bytes;
}

void TileTable::assign(u64 rank, Task& task) {
  if (!task.exchange) return;
  ExchangeRole& exchange = *task.exchange;
  Account& account = accounts_[exchange.product];
  if (account.id == 0) account.id = ++last_id_;
  exchange.inputs.group = account.id;
  for (u64 i = 0; i < exchange.inputs.values; ++i)
    exchange.holders.push_back(account.holders.at(exchange.inputs.first_value + i));
  account.held_bytes[rank] += exchange.tile_bytes;
  held_bytes_[rank] += exchange.tile_bytes;
}

void TileTable::credit(Account& account, u64 rank, u64 bytes) {
  account.held_bytes[rank] -= bytes;
  held_bytes_[rank] -= bytes;
}

void TileTable::complete(u64 rank, const Task& task) {
  if (!task.exchange) return;
  const ExchangeRole& exchange = *task.exchange;
  Account& account = accounts_.at(exchange.product);
  account.holders[exchange.tile] = rank;
  if (exchange.spent_bytes == 0) return;
  for (const u64 holder : exchange.holders) credit(account, holder, exchange.spent_bytes);
  for (const u64 holder : std::set(exchange.holders.begin(), exchange.holders.end()))
    spent_[holder].push_back(exchange.inputs);
}

void TileTable::withdraw(u64 rank, const Task& task) {
  const auto account = task.exchange ? accounts_.find(task.exchange->product) : accounts_.end();
  if (account == accounts_.end()) return;
  credit(account->second, rank, task.exchange->tile_bytes);
  spent_[rank].push_back({account->second.id, task.exchange->tile, 1});
}

std::set<u64> TileTable::close(const std::string& product) {
  std::set<u64> ranks;
  const auto account = accounts_.extract(product);
  if (!account) return ranks;
  for (const auto& [rank, bytes] : account.mapped().held_bytes) {
    held_bytes_[rank] -= bytes;
    spent_[rank].push_back({account.mapped().id});
    ranks.insert(rank);
  }
  return ranks;
}

}  // namespace pqrsa
