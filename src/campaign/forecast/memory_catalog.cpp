#include "campaign/forecast/memory_catalog.h"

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
  if (shape_ && shape_->kept_levels > own.kept_levels) withdraw(folder);
  shape_ = own;
  return own;
}

}  // namespace pqrsa
