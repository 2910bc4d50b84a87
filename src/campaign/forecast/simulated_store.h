// The store of a simulation, which holds only names and sizes.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "engine/integers/plan_store.h"
#include "engine/scheduling/task.h"
#include "storage/store/catalog.h"

namespace pqrsa {

// A run's directory that exists only as names and sizes.

class MemoryCatalog : public Catalog {
 public:
  void add(const std::string& name, u64 bytes = 0);
  u64 bytes() const { return bytes_; }
  u64 most_bytes() const { return most_bytes_; }
  u64 most_files() const { return most_files_; }

  bool has(const std::string& name) const override;
  void remove(const std::string& name) override;
  void set_aside(const std::string& name) override;
  std::map<std::string, u64> work_files() const override;
  std::string note(const std::string& name) const override {
    return notes_.contains(name) ? notes_.at(name) : "";
  }
  void set_note(const std::string& name, const std::string& text) override { notes_[name] = text; }

 private:
  std::map<std::string, u64> files_;
  std::map<std::string, std::string> notes_;
  u64 bytes_ = 0, most_bytes_ = 0, most_files_ = 0;
};

// The plan store of such a run. One serves all its jobs, which plan for the same nodes.
class CatalogPlanStore : public PlanStore {
 public:
  explicit CatalogPlanStore(MemoryCatalog& catalog) : catalog_(catalog) {}

  bool has_begun(const std::string& product) const override;
  void leave_for_tiles(const std::string& product) const override;
  std::optional<TilePlan> settle_plan(const Planner& planner, const Task& whole,
                                      const ProductSizes& sizes) const override;
  ExchangeHistory history(const std::string& product) const override;
  void tell(const Task& whole, const ProductSizes& sizes, const TileRoute& way) const override;
  bool has(const std::string& name, bool /*otherwise*/) const override { return catalog_.has(name); }
  TreeShape settle_shape(TreeShape own, const std::function<bool(TreeShape)>& usable,
                         const std::string& folder) const override;

  std::function<double()> seconds_left = [] { return INFINITY; };  // Of the job.

 private:
  MemoryCatalog& catalog_;
  mutable std::optional<TreeShape> shape_;
};

// How much of each value a simulated rank has in memory, and how much on its disk. It moves them as RankStore
// does.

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
