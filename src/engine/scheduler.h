// Finds the tasks that can run, by walking the graph from the goal down.
//
// The state of a run is the set of shards that exist, so the walk stops at each of those, and everything held
// here can be dropped and found again. It is depth-first and goes only as far as workers ask, which keeps
// both the frontier and the number of stored shards small.
#pragma once

#include <deque>
#include <list>
#include <unordered_map>
#include <unordered_set>

#include "engine/task.h"
#include "store/shelf.h"

namespace pqrsa {

class Scheduler {
 public:
  // Spent shards are deleted `visibility_seconds` after what was made from them exists.
  Scheduler(Shelf& shelf, Node goal, double visibility_seconds);

  // The oldest ready task that `acceptable` allows, which then counts as running.
  std::optional<Task> take(const std::function<bool(const Task&)>& acceptable);

  // Either ends a task that was taken: its shard exists, or it is ready again.
  void complete(const std::string& name);
  void give_back(const std::string& name);

  // Forgets the frontier, after a shard turned out bad or missing. Running tasks go on.
  void replan();

  // Deletes what is due. Times are in seconds, on any one clock.
  void advance_time(double now);

  bool done() const { return done_; }
  const std::list<Task>& ready() const { return ready_; }
  u64 frontier_size() const { return frontier_.size(); }

  // Whether the walk has met everything that it can reach until another task completes.
  bool walked() const { return unwalked_.empty(); }

 private:
  struct Entry {
    Node node;
    Recipe recipe;
    u64 next_input = 0;
    u64 awaited = 0;
    bool walked = false;
    std::vector<std::string> dependants;

    bool has_its_inputs() const { return walked && awaited == 0; }
  };

  void start();
  bool exists(const Node& node) const;
  void enter(Node node);
  void walk_one_step();
  void proceed(const std::string& name);
  void finish(const std::string& name);
  bool stop_running(const std::string& name);
  void note_existing(const Node& node);
  void discard(const Node& node);

  Shelf& shelf_;
  Node goal_;
  double visibility_seconds_;
  double now_ = 0;
  bool done_ = false;
  std::unordered_map<std::string, Entry> frontier_;  // Nodes that are needed and do not exist yet.
  std::vector<std::string> unwalked_;                // Those with inputs not yet looked at; a stack.
  std::list<Task> ready_;
  u64 ready_reserved_ = 0;
  std::unordered_set<std::string> running_;
  std::unordered_set<std::string> known_;         // Complete groups, and shards too new to be visible here.
  std::deque<std::pair<double, Node>> settling_;  // Nodes that exist, and when to delete what they spent.
};

}  // namespace pqrsa
