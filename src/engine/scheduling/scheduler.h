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

#include "engine/scheduling/leases.h"
#include "engine/scheduling/shard_table.h"

namespace pqrsa {

class Scheduler {
 public:
  using Filter = std::function<bool(const Task&)>;
  // How far `take` walks on, if no task that is ready will do.
  enum class Search { kNone, kOneMore, kFar };

  // Without leases, the job is alone.
  Scheduler(ShardTable& values, Leases* leases, double visibility_seconds)
      : values_(values), leases_(leases), visibility_seconds_(visibility_seconds) {}

  // Forgets the frontier, as after a shard turned out bad or missing. Running tasks go on.
  void replan(Node goal, u64 product_bytes, bool has_top);
  void replan();

  // The oldest ready task that `acceptable` allows and no other job holds, which then counts as running.
  std::optional<Task> take(const Filter& acceptable, Search search = Search::kFar);
  // The same of the leaves that other jobs hold.
  std::optional<Task> take_foreign(const Filter& acceptable);

  // Either ends a task that was taken: its shard exists, or it is ready again.
  void complete(const std::string& name);
  void give_back(const std::string& name);

  // The products whose exchanges have ended since the last call: they exist, or a replan has given them up.
  std::vector<std::string> take_ended_exchanges() { return std::exchange(ended_exchanges_, {}); }

  // Looks at what other jobs hold. Times are in seconds, on any one clock. Returns whether that may have made
  // a task ready.
  bool advance_time(double now);
  // Whether another job has made this node, or one that it leads to. The walk then goes on from there.
  bool skip_if_made(const std::string& name);
  void meet_another_job();

  bool done() const { return done_; }
  const std::list<Task>& ready() const { return ready_; }
  // Ready, but for another job: leaves that are leased, and all of the top if this job lacks that.
  const std::list<Task>& foreign() const { return foreign_; }
  // Whether another job has been met on this run.
  bool shared() const { return shared_; }
  u64 frontier_size() const { return frontier_.size(); }

  // Whether the walk has met everything that it can reach until another task completes.
  bool walked() const { return unwalked_.empty(); }

 private:
  struct Entry {
    Node node;
    Recipe recipe;
    u64 next_input = 0, first_input = 0, stride = 1;
    u64 awaited = 0;
    bool walked = false;
    std::vector<std::string> dependants, inputs;
    std::vector<std::string> paused;  // Dependants whose walk goes on when this has its inputs.

    bool has_its_inputs() const { return walked && awaited == 0; }
  };

  struct Pooled {
    double share = 0;
    std::vector<std::string> tiles;
  };

  bool exists(const Node& node) const;
  bool is_needed(const std::string& name) const { return !values_.is_spent(name) && uses_.contains(name); }
  void end_use(const std::string& input);
  void enter(Node node);
  void choose_order(Entry& entry) const;
  void walk_one_step();
  void unpause(Entry& entry);
  void proceed(const std::string& name);
  bool admit(const std::string& name);
  void release_room(const std::string& name);
  void finish(const std::string& name);
  std::string highest_made(const std::string& name, std::unordered_set<std::string>& seen) const;
  void drop_inputs(const std::string& name);
  bool may_look();
  bool stop_running(const std::string& name);
  void spend_inputs(const Node& node, bool for_unsaved, bool is_new);

  ShardTable& values_;
  Leases* leases_;
  double visibility_seconds_, now_ = 0, last_look_ = -1, last_busy_ = 0;
  Node goal_;
  u64 product_bytes_ = UINT64_MAX, free_bytes_ = 0;
  bool has_top_ = false, done_ = false, shared_ = false;
  std::unordered_map<std::string, Entry> frontier_;  // Nodes that are needed and do not exist yet.
  std::unordered_map<std::string, u64> uses_;        // How many of those have each input.
  std::vector<std::string> unwalked_;                // Those with inputs not yet looked at; a stack.
  std::list<Task> ready_, foreign_;
  u64 ready_reserved_ = 0;
  std::list<std::string> unadmitted_;  // Nodes whose recipes wait for room.
  std::unordered_map<std::string, u64> admitted_bytes_;
  std::map<std::string, Pooled> exchanges_;
  std::vector<std::string> ended_exchanges_;
  std::unordered_set<std::string> running_;
  std::unordered_set<std::string> known_;                // Complete groups, and the tiles of exchanges.
  std::deque<std::pair<double, std::string>> released_;  // Leases, and when their shards show everywhere.
};

}  // namespace pqrsa
