// The master's table of the store: which rank holds each shard, which of those are saved, and which files are
// spent. It alone deletes.
//
// A name also stands for the parts of that integer, or for all that lies in that folder.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "engine/scheduling/task.h"
#include "storage/store/catalog.h"

namespace pqrsa {

class ShardTable {
 public:
  // `forget` tells a rank to drop a shard.
  ShardTable(Catalog& catalog, double visibility_seconds, std::function<void(u64, const ParcelRange&)> forget)
      : catalog_(catalog), visibility_seconds_(visibility_seconds), forget_(std::move(forget)) {}

  // For the job that has the top. Files are counted only under a budget, or if ranks are `holding` shards.
  void set_limits(const StoreLimits& limits, bool holding);
  // Deletes the files that are due.
  void advance_time(double now);

  bool has(const std::string& name) const;
  // Whether this job made the file so lately that some hosts may not see it.
  bool has_just_made(const std::string& name) const { return new_files_.contains(name); }
  bool is_held(const std::string& name) const { return held_.contains(name); }
  bool is_unsaved(const std::string& name) const { return is_held(name) && held_.at(name).state != kSaved; }
  bool is_spent(const std::string& name) const { return spent_.contains(name); }
  bool holds_any() const { return !held_.empty(); }
  bool holds_parts_of(const std::string& name) const;
  u64 held_bytes(u64 rank) const { return held_bytes_.contains(rank) ? held_bytes_.at(rank) : 0; }

  // The rank that holds most of the task's operands, if one does.
  std::optional<u64> home_of(const Task& task) const;
  std::vector<HeldShard> locate(const Task& task) const;

  // Whether the budget has room for so many more bytes beside the checkpoint under way, without what is
  // spent.
  bool has_room(u64 bytes) const;
  // Before a task writes a file. It deletes others, if the budget needs that.
  void begin_file(const std::string& name, u64 bytes);
  void end_file(const std::string& name, bool written);
  // What a task has left on its rank.
  void adopt(const Task& task, const std::vector<HeldShard>& made);

  // Ranks drop it at once. Its files go when what was made from it shows everywhere, or if that is unsaved,
  // after the next checkpoint.
  void spend(const std::string& name, bool for_unsaved);
  // It is not spent after all.
  void need(const std::string& name);
  // Deletes all that is spent for good, without waiting.
  void delete_spent();

  // From every tier, at once.
  void remove(const std::string& name);
  void set_aside(const std::string& name);
  // Drops the copy that a rank holds, and with it an integer that is then incomplete.
  void lose(const std::string& name);
  void lose_rank(u64 rank);
  // For a new plan, which may need again what was spent, and cannot use the parts of unfinished integers.
  void start_over();

  // What a checkpoint would save. `all` includes Task::unsaved.
  u64 unsaved_count(bool all = false) const { return count_[kUnsaved] + (all ? count_[kLeftOut] : 0); }
  u64 unsaved_bytes(bool all = false) const { return bytes_[kUnsaved] + (all ? bytes_[kLeftOut] : 0); }
  // Of the files that wait for one.
  u64 superseded_bytes() const { return spent_bytes_[kUntilSaved]; }

  // Whether so many more bytes would take the place of those files.
  bool would_overwrite(u64 bytes) const {
    return superseded_bytes() != 0 && !has_room(bytes + superseded_bytes());
  }

  void begin_checkpoint(bool all);
  bool in_checkpoint() const { return count_[kDue] + count_[kSaving] != 0; }
  // The next shard to save, best one of that rank's. Heads and marks wait for what they vouch for.
  std::optional<HeldShard> next_to_save(u64 rank);
  void end_saving(const std::string& name, bool saved);
  void end_checkpoint();

 private:
  enum State { kPart, kUnsaved, kLeftOut, kDue, kSaving, kSaved, kStates };
  struct Held {
    u64 rank = 0, id = 0, bytes = 0;
    u64 task_bytes = 0;  // With the parts that its own task made.
    State state = kPart;
  };
  // What is spent for good goes soon. What is only perhaps spent stays until its room is needed.
  enum Spending { kForGood, kUntilSaved, kPerhaps, kSpendings };
  struct Spent {
    Spending kind = kForGood;
    double since = 0;
    std::map<std::string, u64> files;
  };

  void set_state(Held& held, State state);
  void make_room(u64 bytes);
  void drop(const std::string& name);
  void delete_files(const std::string& name, bool at_once);
  void note_spent();
  void add_spent(const std::string& name, Spending kind);
  std::map<std::string, u64> take_spent(const std::string& name);

  Catalog& catalog_;
  double visibility_seconds_, now_ = 0;
  std::function<void(u64, const ParcelRange&)> forget_;
  u64 budget_bytes_ = UINT64_MAX;
  bool counts_files_ = false;

  std::map<std::string, Held> held_;
  std::map<u64, u64> held_bytes_;               // By rank.
  std::array<u64, kStates> count_{}, bytes_{};  // By state.
  std::map<std::string, u64> files_;            // Those that are counted, and not spent.
  u64 file_bytes_ = 0;                          // With the spent ones.
  std::array<u64, kSpendings> spent_count_{}, spent_bytes_{};
  std::map<std::string, Spent> spent_;
  std::set<std::string> new_files_;
  std::deque<std::pair<double, std::string>> aging_;  // New and spent files, and since when.
  std::vector<std::string> due_, due_last_;
  std::map<std::string, bool> spent_in_checkpoint_;  // The arguments of `spend`.
};

}  // namespace pqrsa
