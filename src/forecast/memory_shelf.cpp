#include "forecast/memory_shelf.h"

#include <fmt/format.h>

#include "huge/stored.h"

namespace pqrsa {
namespace {

std::string attempt_mark(const std::string& product, u64 attempt) {
  return fmt::format("{}/{}{}", TileNames::all_of(product), TileNames::kAttempt, attempt);
}

}  // namespace

void MemoryShelf::add(const std::string& name, u64 bytes) {
  bytes_ += bytes - std::exchange(files_[name], bytes);
  most_bytes_ = std::max(most_bytes_, bytes_);
  most_files_ = std::max<u64>(most_files_, files_.size());
}

bool MemoryShelf::has(const std::string& name) const {
  if (files_.contains(name)) return true;
  const auto below = files_.lower_bound(name + "/");
  return below != files_.end() && below->first.starts_with(name + "/");
}

void MemoryShelf::remove(const std::string& name) {
  set_aside(name);
  for (const std::string& folder : {name + "/", parts_of(name) + "/"}) {
    for (auto file = files_.lower_bound(folder); file != files_.end() && file->first.starts_with(folder);
         file = files_.erase(file))
      bytes_ -= file->second;
  }
}

void MemoryShelf::set_aside(const std::string& name) {
  if (const auto file = files_.extract(name)) bytes_ -= file.mapped();
}

std::map<std::string, u64> MemoryShelf::work_files() const {
  std::map<std::string, u64> files = files_;
  std::erase_if(files, [](const auto& file) {
    return !file.first.starts_with(kWorkFolder) || !file.first.ends_with(".h5");
  });
  return files;
}

bool ShelfBoard::has_begun(const std::string& product) const {
  return shelf_.has(TileNames::all_of(product)) || shelf_.has(steps_of(product));
}

void ShelfBoard::leave_for_tiles(const std::string& product) const {
  shelf_.add(TileNames::all_of(product) + "/left");
}

std::optional<TilePlan> ShelfBoard::settle_plan(const Planner& planner, const Task& whole,
                                                const ProductSizes& sizes) const {
  const std::optional<TilePlan> plan = Board::settle_plan(planner, whole, sizes);
  if (plan) shelf_.add(TileNames::plan_of(whole.name));
  return plan;
}

History ShelfBoard::history(const std::string& product) const {
  History history{.in_files = shelf_.has(TileNames::plan_of(product)), .seconds_left = seconds_left()};
  while (shelf_.has(attempt_mark(product, history.attempts))) ++history.attempts;
  return history;
}

// In a real run, the exchange's first task leaves this mark.
void ShelfBoard::tell(const Task& whole, const ProductSizes& /*sizes*/, const Way& way) const {
  if (way.exchange) shelf_.add(attempt_mark(whole.name, history(whole.name).attempts));
}

TreeShape ShelfBoard::settle_shape(TreeShape own, const std::function<bool(TreeShape)>& usable,
                                   const std::string& folder) const {
  if (shape_ && usable(*shape_) && shape_->leaf_level != own.leaf_level) return *shape_;
  if (shape_ && shape_->kept_levels > own.kept_levels) withdraw(folder);
  shape_ = own;
  return own;
}

}  // namespace pqrsa
