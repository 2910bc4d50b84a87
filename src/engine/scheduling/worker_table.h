// The master's view of its ranks: what each is doing, and whether it may be given more.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "engine/scheduling/task.h"

namespace pqrsa {

struct WorkerState {
  std::optional<WorkerInfo> info;
  WorkerInfo planned;  // The same, less its share for integers.
  std::optional<Task> task;
  double started = 0, recorded_seconds = 0;
  double looked = 0;  // When the master last looked whether another job has overtaken its task.
  double heard = 0;   // When its worker last showed that it runs.
  std::optional<u64> work_at_start;
  u64 work_done = 0;
  bool answered = false, hung = false, barred = false, left = false;
  bool loses_shards = false;
  std::optional<u64> source;  // The rank that holds most of its task's input.
  u64 readers = 0;            // The tasks for which it is that rank.

  bool fit() const { return info && !hung && !barred; }
};

class WorkerTable {
 public:
  explicit WorkerTable(u64 ranks) : states_(ranks) {}

  u64 size() const { return states_.size(); }
  WorkerState& operator[](u64 rank) { return states_.at(rank); }
  const WorkerState& operator[](u64 rank) const { return states_.at(rank); }
  bool any(const std::function<bool(const WorkerState&)>& test) const;
  Fleet fleet() const;

  // Those that wait for a task, in the order in which they get one.
  const std::list<u64>& idle() const { return idle_; }
  void join(u64 rank, WorkerInfo info);
  // Ordinary workers come first, which leaves the large-memory node free for its own tasks.
  void put_big_node_last();
  // Returns the next idle rank.
  std::list<u64>::const_iterator begin_task(std::list<u64>::const_iterator rank, Task task, double now);
  Task end_task(u64 rank);
  // Until its task ends.
  void mark_hung(u64 rank);
  void bar(u64 rank);

  u64 cores() const { return cores_; }
  u64 busy_cores() const { return busy_cores_; }
  // Whether some task may be expected to end.
  bool working() const { return busy_cores_ > hung_cores_; }

 private:
  std::vector<WorkerState> states_;
  std::list<u64> idle_;
  u64 cores_ = 0, busy_cores_ = 0, hung_cores_ = 0;
};

// The master's account of the tiles that ranks hold: who has each, and how full each rank is.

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
