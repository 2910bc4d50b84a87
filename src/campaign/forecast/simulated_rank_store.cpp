#include "campaign/forecast/simulated_rank_store.h"

namespace pqrsa {

void SimulatedRankStore::spill(Key key, u64 most_bytes) {
  Value& value = values_.at(key);
  const u64 bytes = std::min(value.in_memory, most_bytes);
  value = {value.in_memory - bytes, value.on_disk + bytes};
  memory_bytes_ -= bytes;
  disk_bytes_ += bytes;
  if (value.in_memory == 0) in_memory_.erase(key);
}

// The oldest shards go first, and then the newest tiles.
u64 SimulatedRankStore::make_room(u64 all_bytes, u64 task_bytes, u64 result_bytes) {
  const u64 before = disk_bytes_;
  tile_room_bytes_ = all_bytes - std::min(all_bytes, task_bytes + slab_slack_bytes(all_bytes, false));
  shard_room_bytes_ = all_bytes - std::min(all_bytes, task_bytes + slab_slack_bytes(all_bytes, true));
  while (memory_bytes_ + result_bytes > shard_room_bytes_) {
    const auto shard = in_memory_.lower_bound({kShardGroup, 0});
    if (shard == in_memory_.end()) break;
    spill(*shard, memory_bytes_ + result_bytes - shard_room_bytes_);
  }
  while (memory_bytes_ > tile_room_bytes_) spill(*in_memory_.rbegin(), memory_bytes_ - tile_room_bytes_);
  return disk_bytes_ - before;
}

u64 SimulatedRankStore::keep(const Key& key, u64 bytes) {
  values_[key].in_memory += bytes;
  in_memory_.insert(key);
  memory_bytes_ += bytes;
  const u64 room_bytes = key.first == kShardGroup ? shard_room_bytes_ : tile_room_bytes_;
  const u64 excess = std::min(bytes, memory_bytes_ - std::min(memory_bytes_, room_bytes));
  spill(key, excess);
  return excess;
}

void SimulatedRankStore::release(const Key& key, u64 bytes) {
  const auto found = values_.find(key);
  if (found == values_.end()) return;
  Value& value = found->second;
  const u64 all = value.in_memory + value.on_disk, freed = std::min(bytes, all);
  const u64 on_disk = all == 0 ? 0 : static_cast<u64>(u128{freed} * value.on_disk / all);
  value = {value.in_memory - (freed - on_disk), value.on_disk - on_disk};
  memory_bytes_ -= freed - on_disk;
  disk_bytes_ -= on_disk;
  if (value.in_memory == 0) in_memory_.erase(key);
  if (freed == all) values_.erase(found);
}

// Parts of a pass go as the tasks that read them end.
void SimulatedRankStore::forget(const ParcelRange& range) {
  if (range.group == kShardGroup) return release({kShardGroup, range.first_value});
  if (range.values != UINT64_MAX) return;
  for (const u64 pass : {0, 1}) release({range.group, pass});
}

double SimulatedRankStore::share_on_disk(const Key& key) const {
  const auto found = disk_bytes_ == 0 ? values_.end() : values_.find(key);
  if (found == values_.end() || found->second.on_disk == 0) return 0;
  return real(found->second.on_disk) / real(found->second.on_disk + found->second.in_memory);
}

}  // namespace pqrsa
