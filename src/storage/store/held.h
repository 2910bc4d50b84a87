// How one task reaches the shards that ranks hold. Such a shard is its sealed blocks, each a parcel with its
// tag, and a parcel for its header.
#pragma once

#include "storage/store/catalog.h"
#include "storage/store/rank_store.h"

namespace pqrsa {

// For a value whose parcel did not come (null), came empty, or came damaged.
BadShard lost_parcel(const std::string& name, u64 rank, const HostNames& hosts, const Parcel& parcel);
BadShard no_local_room(const std::string& name, u64 rank, const FileError& error);

// While one exists, ShardReader and ShardWriter go through it. Any of the task's threads may use it.
class HeldShards {
 public:
  static constexpr u64 kHeaderIndex = UINT64_MAX - 1;

  // `inputs` is sorted by name. If the task `holds`, what it writes stays on its rank.
  HeldShards(RankStore& holder, const std::vector<HeldShard>& inputs, const HostNames& hosts, bool holds);
  HeldShards(const HeldShards&) = delete;
  ~HeldShards();

  // Null outside a task.
  static HeldShards* current();

  // The shard to write, unless it is to be a file.
  std::optional<HeldShard> begin(const std::string& name);
  void keep(const HeldShard& shard, u64 index, Parcel parcel);
  void publish(const HeldShard& shard) { made_.push_back(shard); }
  // What was published. The rest is dropped with this object.
  std::vector<HeldShard> hand_over();

  const HeldShard* find(const std::string& name) const;
  // Calls `open` on parcels [first, end) in turn, and fetches that many ahead. Throws BadShard if one does
  // not come, or `open` returns false.
  void read(const HeldShard& shard, u64 first, u64 end, u64 ahead,
            const std::function<bool(u64, const ParcelBytes&)>& open) const;

 private:
  RankStore& rank_store_;
  const std::vector<HeldShard>& inputs_;
  const HostNames& hosts_;
  bool holds_;
  std::vector<u64> begun_;
  std::vector<HeldShard> made_;
};

}  // namespace pqrsa
