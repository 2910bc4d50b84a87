// How much of each value a simulated rank has in memory, and how much on its disk. It moves them as RankStore
// does.
#pragma once

#include <map>
#include <set>

#include "engine/scheduling/task.h"

namespace pqrsa {

class SimulatedRankStore {
 public:
  // A group and a shard's id. The tiles of one pass count as one value.
  using Key = std::pair<u64, u64>;

  // These two return the bytes that they have put on the disk.
  u64 make_room(u64 all_bytes, u64 task_bytes, u64 result_bytes);
  u64 keep(const Key& key, u64 bytes);

  void release(const Key& key, u64 bytes = UINT64_MAX);
  void forget(const ParcelRange& range);

  double share_on_disk(const Key& key) const;
  u64 disk_bytes() const { return disk_bytes_; }

 private:
  struct Value {
    u64 in_memory = 0, on_disk = 0;
  };

  void spill(Key key, u64 most_bytes);

  std::map<Key, Value> values_;
  std::set<Key> in_memory_;
  u64 tile_room_bytes_ = 0, shard_room_bytes_ = 0, memory_bytes_ = 0, disk_bytes_ = 0;
};

}  // namespace pqrsa
