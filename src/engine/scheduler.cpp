#include "engine/scheduler.h"

#include <algorithm>

namespace pqrsa {
namespace {

// A worker that can take none of the ready tasks makes the walk go on, but not without end. Tasks reserved
// for the large-memory node do not count: they wait on purpose.
constexpr u64 kMostReady = 1024;

}  // namespace

Scheduler::Scheduler(Shelf& shelf, Node goal, double visibility_seconds)
    : shelf_(shelf), goal_(std::move(goal)), visibility_seconds_(visibility_seconds) {
  start();
}

void Scheduler::start() {
  done_ = exists(goal_);
  if (!done_) enter(goal_);
}

bool Scheduler::exists(const Node& node) const {
  return known_.contains(node.name) || (node.stored && shelf_.has(node.name));
}

void Scheduler::enter(Node node) {
  const std::string name = node.name;
  Recipe recipe = node.recipe();
  frontier_.emplace(name, Entry{.node = std::move(node), .recipe = std::move(recipe)});
  unwalked_.push_back(name);
}

void Scheduler::walk_one_step() {
  const std::string name = unwalked_.back();
  Entry& entry = frontier_.at(name);
  if (entry.next_input == entry.recipe.inputs.size()) {
    unwalked_.pop_back();
    entry.walked = true;
    if (entry.has_its_inputs()) proceed(name);
    return;
  }
  Node input = entry.recipe.inputs[entry.next_input++];
  const std::string input_name = input.name;
  if (!frontier_.contains(input_name)) {
    if (known_.contains(input_name)) return;
    if (exists(input)) return note_existing(input);
    enter(std::move(input));
  }
  ++entry.awaited;
  frontier_.at(input_name).dependants.push_back(name);
}

// All the inputs of the node's recipe exist.
void Scheduler::proceed(const std::string& name) {
  Entry& entry = frontier_.at(name);
  if (entry.recipe.then) {
    entry.recipe = Recipe(entry.recipe.then());
    entry.next_input = 0;
    entry.walked = false;
    unwalked_.push_back(name);
  } else if (!entry.recipe.task) {
    finish(name);
  } else if (!running_.contains(name)) {
    ready_.push_back(*entry.recipe.task);
    if (ready_.back().place == Place::kBigNode) ++ready_reserved_;
  }
}

void Scheduler::finish(const std::string& name) {
  const Entry entry = std::move(frontier_.extract(name).mapped());
  known_.insert(name);
  note_existing(entry.node);
  if (name == goal_.name) done_ = true;
  for (const std::string& dependant : entry.dependants) {
    Entry& waiting = frontier_.at(dependant);
    --waiting.awaited;
    if (waiting.has_its_inputs()) proceed(dependant);
  }
}

void Scheduler::note_existing(const Node& node) {
  settling_.emplace_back(now_ + visibility_seconds_, Node{node.name, {}, node.spent, node.stored});
}

std::optional<Task> Scheduler::take(const std::function<bool(const Task&)>& acceptable) {
  for (auto found = std::ranges::find_if(ready_, acceptable); !done_;) {
    if (found == ready_.end()) {
      if (walked() || ready_.size() - ready_reserved_ >= kMostReady) break;
      const u64 before = ready_.size();
      walk_one_step();
      const auto added = static_cast<std::ptrdiff_t>(ready_.size() - before);
      found = std::find_if(std::prev(ready_.end(), added), ready_.end(), acceptable);
      continue;
    }
    Task task = std::move(*found);
    ready_.erase(found);
    if (task.place == Place::kBigNode) --ready_reserved_;
    if (!shelf_.has(task.name)) {
      running_.insert(task.name);
      return task;
    }
    finish(task.name);  // Another job, or a task from before a replan, has made it.
    found = std::ranges::find_if(ready_, acceptable);
  }
  return std::nullopt;
}

// After a replan the walk may not have come back to the task yet. It will see how things stand when it does.
bool Scheduler::stop_running(const std::string& name) {
  const auto entry = frontier_.find(name);
  return running_.erase(name) != 0 && entry != frontier_.end() && entry->second.has_its_inputs();
}

void Scheduler::complete(const std::string& name) {
  if (stop_running(name)) finish(name);
}

void Scheduler::give_back(const std::string& name) {
  if (stop_running(name)) proceed(name);
}

void Scheduler::replan() {
  frontier_.clear();
  unwalked_.clear();
  ready_.clear();
  ready_reserved_ = 0;
  known_.clear();
  settling_.clear();  // What was spent may be needed again.
  start();
}

void Scheduler::advance_time(double now) {
  now_ = now;
  while (!settling_.empty() && settling_.front().first <= now) {
    const Node node = std::move(settling_.front().second);
    settling_.pop_front();
    if (node.stored) known_.erase(node.name);
    if (!node.spent) continue;
    const Nodes spent = node.spent();
    for (u64 i = 0; i < spent.size(); ++i) discard(spent[i]);
  }
}

// From the bottom up, so that what a kill leaves behind can still be reached from above.
void Scheduler::discard(const Node& node) {
  if (frontier_.contains(node.name) || (node.stored && !exists(node))) return;
  const Nodes spent = node.spent ? node.spent() : Nodes();
  for (u64 i = 0; i < spent.size(); ++i) discard(spent[i]);
  known_.erase(node.name);
  if (node.stored) shelf_.remove(node.name);
}

}  // namespace pqrsa
