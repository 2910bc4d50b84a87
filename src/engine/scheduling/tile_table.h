// The master's account of the tiles that ranks hold: who has each, and how full each rank is.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "engine/scheduling/worker_table.h"

namespace pqrsa {

class TileTable {
 public:
  explicit TileTable(const WorkerTable& workers)
      : workers_(workers), held_bytes_(workers.size()), spent_(workers.size()) {}

  // For the task and its tile, beside the rank's tiles and that many bytes of shards. So ranks take tiles in
  // step with their size.
  bool has_room(u64 rank, const Task& task, u64 shard_bytes) const;
  void forget(u64 rank, const ParcelRange& range) { spent_[rank].push_back(range); }

  // Tells the task where its inputs are.
  void assign(u64 rank, Task& task);
  // One of these follows.
  void complete(u64 rank, const Task& task);
  void withdraw(u64 rank, const Task& task);

  // Nothing of this product is needed any more. Returns the ranks that had a part in it.
  std::set<u64> close(const std::string& product);
  // What the rank is yet to be told to forget. It is no longer counted.
  std::vector<ParcelRange> take_spent(u64 rank) { return std::exchange(spent_[rank], {}); }

 private:
  struct Account {
    u64 id = 0;
    std::map<u64, u64> holders;     // By tile.
    std::map<u64, u64> held_bytes;  // By rank.
  };

  void credit(Account& account, u64 rank, u64 bytes);

  const WorkerTable& workers_;
  std::map<std::string, Account> accounts_;
  std::vector<u64> held_bytes_;
  std::vector<std::vector<ParcelRange>> spent_;
  u64 last_id_ = 0;
};

}  // namespace pqrsa
