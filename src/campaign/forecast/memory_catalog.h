// A run's directory that exists only as names and sizes.
#pragma once

#include <optional>

#include "engine/integers/plan_store.h"
#include "storage/store/catalog.h"

namespace pqrsa {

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
  void withdraw(const std::string& name) const override { catalog_.remove(name); }

  std::function<double()> seconds_left = [] { return INFINITY; };  // Of the job.

 private:
  MemoryCatalog& catalog_;
  mutable std::optional<TreeShape> shape_;
};

}  // namespace pqrsa
