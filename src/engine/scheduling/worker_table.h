// The master's view of its ranks: what each is doing, and whether it may be given more.
#pragma once

#include <list>
#include <optional>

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

}  // namespace pqrsa
