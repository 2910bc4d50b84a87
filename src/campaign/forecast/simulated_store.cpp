#include "campaign/forecast/simulated_store.h"

#include <fmt/format.h>

#include "engine/integers/stored.h"

namespace pqrsa {
namespace {

std::string attempt_mark(const std::string& product, u64 attempt) {
  return fmt::format("{}/{}{}", TileNames::all_of(product), TileNames::kAttempt, attempt);
}

}  // namespace

void MemoryCatalog::add(const std::string& name, u64 bytes) {
  bytes_ += bytes - std::exchange(files_[name], bytes);
  most_bytes_ = std::max(most_bytes_, bytes_);
  most_files_ = std::max<u64>(most_files_, files_.size());
}

bool MemoryCatalog::has(const std::string& name) const {
  if (files_.contains(name)) return true;
  const auto below = files_.lower_bound(name + "/");
  return below != files_.end() && below->first.starts_with(name + "/");
}

void MemoryCatalog::remove(const std::string& name) {
  set_aside(name);
  for (const std::string& folder : {name + "/", parts_of(name) + "/"}) {
    for (auto file = files_.lower_bound(folder); file != files_.end() && file->first.starts_with(folder);
         file = files_.erase(file))
      bytes_ -= file->second;
  }
}

void MemoryCatalog::set_aside(const std::string& name) {
  if (const auto file = files_.extract(name)) bytes_ -= file.mapped();
}

std::map<std::string, u64> MemoryCatalog::work_files() const {
  std::map<std::string, u64> files = files_;
  std::erase_if(files, [](const auto& file) {
    return !file.first.starts_with(kWorkFolder) || !file.first.ends_with(".h5");
  });
  return files;
}

bool CatalogPlanStore::has_begun(const std::string& product) const {
  return catalog_.has(TileNames::all_of(product)) || catalog_.has(steps_of(product));
}

void CatalogPlanStore::leave_for_tiles(const std::string& product) const {
  catalog_.add(TileNames::all_of(product) + "/left");
}

std::optional<TilePlan> CatalogPlanStore::settle_plan(const Planner& planner, const Task& whole,
                                                      const ProductSizes& sizes) const {
  const std::optional<TilePlan> plan = PlanStore::settle_plan(planner, whole, sizes);
  if (plan) catalog_.add(TileNames::plan_of(whole.name));
  return plan;
}

ExchangeHistory CatalogPlanStore::history(const std::string& product) const {
  ExchangeHistory history{.in_files = catalog_.has(TileNames::plan_of(product)),
                          .seconds_left = seconds_left()};
  while (catalog_.has(attempt_mark(product, history.attempts))) ++history.attempts;
  return history;
}

// In a real run, the exchange's first task leaves this mark.
void CatalogPlanStore::tell(const Task& whole, const ProductSizes& /*sizes*/, const TileRoute& way) const {
  if (way.exchange) catalog_.add(attempt_mark(whole.name, history(whole.name).attempts));
}

TreeShape CatalogPlanStore::settle_shape(TreeShape own, const std::function<bool(TreeShape)>& usable,
                                         const std::string& folder) const {
  if (shape_ && usable(*shape_) && shape_->leaf_level != own.leaf_level) return *shape_;
  if (shape_ && shape_->kept_levels > own.kept_levels) catalog_.remove(folder);
  shape_ = own;
  return own;
}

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
