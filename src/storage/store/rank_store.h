// The store's first two tiers: the values that one rank holds for its job, and its way to those of the
// others.
//
// A value, which is a tile or a shard, is a row of parcels, which lie in memory while the rank's task leaves
// room, and otherwise on its local disk. They come sealed, so nothing here is secret. Serving a parcel never
// waits for a task, and a rank takes in whatever is sent to it, so ranks cannot wait for each other in a
// cycle.
#pragma once

#include <cmath>
#include <condition_variable>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "storage/files/local_disk.h"
#include "storage/store/catalog.h"
#include "storage/store/parcel.h"

namespace pqrsa {

struct ParcelName {
  u64 group = 0, value = 0, index = 0;

  auto operator<=>(const ParcelName&) const = default;
};

// Unless it says otherwise, a method is for the rank's worker alone.
class RankStore {
 public:
  struct Limits {
    u64 memory_bytes = 0;  // For the parcels and the task together.
    fs::path local_dir;    // Empty if there is no disk.
    double timeout_seconds = INFINITY;
  };
  struct Traffic {
    double waiting_seconds = 0;  // Of a thread, on average.
    u64 fetched_bytes = 0, spilled_bytes = 0;
  };

  // A rank that is alone has no wire.
  RankStore(u64 rank, Wire* wire);
  ~RankStore() { close(); }

  void set_limits(Limits limits) { limits_ = std::move(limits); }
  // Starts a thread that reads what others ask for from the disk. Until then, the wire's own thread does.
  void read_in_background();
  // For any thread. After it, the wire is not touched again.
  void close();

  // Before each task: moves parcels to the disk until it has that much memory, and together until it has room
  // for its result. Shards go first, since tiles are soon read. What the disk refuses is lost.
  void make_room(u64 task_bytes = 0, u64 result_bytes = 0);
  u64 new_shard_id() { return ++last_id_; }
  u64 rank() const { return rank_; }
  void forget(const ParcelRange& range);

  // The next three are for any of the task's threads.
  // Throws FileError if the disk refuses it. The name is new.
  void keep(const ParcelName& name, Parcel parcel);
  std::future<Parcel> ask(u64 rank, const ParcelName& name);
  // It is empty if its holder has lost it, and null if that rank has not answered in time.
  Parcel await(std::future<Parcel> answer);

  // Of what was asked for, the rest will not be awaited.
  void abandon();

  const Traffic& traffic() const { return traffic_; }

 private:
  struct Extent {
    u64 offset = 0, bytes = 0;
  };
  struct Request {
    ParcelName name;
    u64 rank = 0, tag = 0;  // The other party, and what marks the answer.
  };

  u64 index_bytes() const {
    return std::max(most_index_bytes_, kParcelIndexBytes * (in_memory_.size() + on_disk_.size()));
  }
  bool is_overfull(bool for_shards, u64 more_bytes) const;
  void spill(const ParcelName& name, const Parcel& parcel);
  void move_together(u64 spare_bytes);
  Parcel look_up(const ParcelName& name, bool may_read);
  void take_in(Packet packet);
  void send(u64 to, u64 tag, Parcel parcel);
  void read_for_others();

  u64 rank_;
  Limits limits_;
  u64 most_index_bytes_ = 0;  // The allocator keeps what the index once took.
  u64 room_bytes_ = 0, threads_ = 1, last_id_ = 0;

  std::mutex mutex_;  // For the members up to the next one.
  std::condition_variable wanted_from_disk_;
  Traffic traffic_;
  std::map<ParcelName, Parcel> in_memory_;
  std::map<ParcelName, Extent> on_disk_;
  u64 memory_bytes_ = 0;
  std::shared_ptr<NamelessFile> file_;
  std::map<u64, std::promise<Parcel>> answers_;  // By rank and tag.
  std::list<Request> unanswered_;                // For parcels on the disk.
  bool closed_ = false, reads_in_background_ = false;

  std::shared_mutex wire_mutex_;
  Wire* wire_;

  std::thread reader_;
};

// How one task reaches the shards that ranks hold. Such a shard is its sealed blocks, each a parcel with its
// tag, and a parcel for its header.

// For a value whose parcel did not come (null), came empty, or came damaged.
BadShard lost_parcel(const std::string& name, u64 rank, const HostNames& hosts, const Parcel& parcel);
BadShard no_local_room(const std::string& name, u64 rank, const FileError& error);

// While one exists, ShardReader and ShardWriter go through it. Any of the task's threads may use it.
class HeldShards {
 public:
  static constexpr u64 kHeaderIndex = UINT64_MAX - 1;

  // `inputs` is sorted by name. If the task `holds`, what it writes stays on its rank.
  HeldShards(RankStore& rank_store, const std::vector<HeldShard>& inputs, const HostNames& hosts, bool holds);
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
