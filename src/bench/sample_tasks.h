// Real tasks, done by this process alone, in a temporary folder.
#pragma once

#include "engine/integers/tile_tasks.h"
#include "storage/store/rank_store.h"

namespace pqrsa {

class SampleRank : public TaskContext {
 public:
  SampleRank();
  ~SampleRank() override { remove_tree(env.store.root); }

  TaskEnvironment env;

  void progress(u64 /*work_done*/) override {}
  void account(const Details& /*details*/) override {}
  RankStore& rank_store() override { return rank_store_; }

 private:
  RankStore rank_store_{0, nullptr};
};

// How config/current.toml's job would exchange a product of this level of a 1 TiB key's tree.
TilePlan plan_at_level(u64 level);

// One task of a pass, with the plan's own blocks. The matrix has only the blocks that the task reads, and
// fewer of those, or fewer rows, if `memory_bytes` asks for it. Its input tiles are noise, so there is no
// answer to check.
class SampleTile {
 public:
  SampleTile(const TilePlan& plan, Pass pass, u64 memory_bytes);

  const TilePlan& plan() const { return tile_.product.plan; }
  u64 tile_bytes() const { return task_.exchange.value().tile_bytes; }

  void run();
  // Drops its result, and makes room as a worker does between two tasks.
  void clear();

 private:
  SampleRank rank_;
  Tile tile_;
  Task task_;
};

}  // namespace pqrsa
