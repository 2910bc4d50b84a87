#include "engine/scheduling/scheduler.h"

#include <algorithm>
#include <numeric>

namespace pqrsa {
namespace {

// A worker that can take none of the ready tasks makes the walk go on, but not without end. Tasks reserved
// for the large-memory node do not count: they wait on purpose.
constexpr u64 kMostReady = 1024;
// Other jobs' tasks are looked at in turn, so the metadata server's load does not depend on how many those
// jobs are. A job with work of its own looks at very few. One without stops after this many that are still
// held.
constexpr u64 kForeignAtOnce = 16, kForeignWhileBusy = 1;
constexpr double kLeastLookSeconds = 0.05;
constexpr double kLooksPerVisibility = 16;

}  // namespace

void Scheduler::replan(Node goal, u64 product_bytes, bool has_top) {
  goal_ = std::move(goal);
  product_bytes_ = product_bytes;
  has_top_ = has_top;
  replan();
}

void Scheduler::replan() {
  frontier_.clear();
  uses_.clear();
  unwalked_.clear();
  ready_.clear();
  foreign_.clear();
  ready_reserved_ = 0;
  unadmitted_.clear();
  admitted_bytes_.clear();
  known_.clear();
  for (const auto& [name, pooled] : std::exchange(exchanges_, {})) ended_exchanges_.push_back(name);
  values_.start_over();
  free_bytes_ = product_bytes_;
  done_ = exists(goal_);
  if (!done_) enter(goal_);
}

bool Scheduler::exists(const Node& node) const {
  return node.stored ? values_.has(node.name) : known_.contains(node.name);
}

void Scheduler::end_use(const std::string& input) {
  if (--uses_.at(input) == 0) uses_.erase(input);
}

void Scheduler::enter(Node node) {
  const std::string name = node.name;
  if (has_top_ && !node.checks.empty()) values_.remove(node.checks);
  Recipe recipe = node.recipe();
  frontier_.emplace(name, Entry{.node = std::move(node), .recipe = std::move(recipe)});
  unwalked_.push_back(name);
}

void Scheduler::choose_order(Entry& entry) const {
  entry.first_input = 0;
  entry.stride = 1;
  if (!shared_ || !entry.recipe.in_any_order || leases_ == nullptr) return;
  const u64 count = entry.recipe.inputs.size();
  const u64 random = std::hash<std::string>()(leases_->job_id() + entry.node.name);
  entry.first_input = random % count;
  for (entry.stride = (random >> 32) % count; std::gcd(entry.stride, count) != 1;) ++entry.stride;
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
  // Like tasks would only wait as the last one does, and a large pass would fill the master's memory.
  if (!entry.recipe.in_any_order && entry.recipe.inputs.is_like_previous(entry.next_input)) {
    if (const auto last = frontier_.find(entry.inputs.back());
        last != frontier_.end() && !last->second.has_its_inputs()) {
      last->second.paused.push_back(name);
      return unwalked_.pop_back();
    }
  }
  if (entry.next_input == 0) choose_order(entry);
  const u128 turn = entry.first_input + u128{entry.stride} * entry.next_input++;
  Node input = entry.recipe.inputs[static_cast<u64>(turn % entry.recipe.inputs.size())];
  const std::string input_name = input.name;
  entry.inputs.push_back(input_name);
  ++uses_[input_name];
  if (!frontier_.contains(input_name)) {
    values_.need(input_name);
    if (exists(input)) {  // In the work folder, only the top knows what a checkpoint still needs.
      if (input.stored && (has_top_ || !input_name.starts_with(kWorkFolder)))
        spend_inputs(input, values_.is_unsaved(input_name), false);
      return;
    }
    enter(std::move(input));
  }
  ++entry.awaited;
  frontier_.at(input_name).dependants.push_back(name);
}

void Scheduler::unpause(Entry& entry) {
  std::ranges::move(std::exchange(entry.paused, {}), std::back_inserter(unwalked_));
}

// All the inputs of the node's recipe exist.
void Scheduler::proceed(const std::string& name) {
  Entry& entry = frontier_.at(name);
  unpause(entry);
  const std::optional<Task>& task = entry.recipe.task;
  if (!has_top_ && (entry.recipe.then ? entry.recipe.is_top : task && !task->is_leaf)) {
    foreign_.push_back({.name = name});
  } else if (entry.recipe.then) {
    entry.recipe = Recipe(entry.recipe.then());
    entry.next_input = 0;
    entry.walked = false;
    if (!admit(name)) unadmitted_.push_back(name);
  } else if (!task) {
    finish(name);
  } else if (!running_.contains(name)) {
    ready_.push_back(*task);
    if (ready_.back().place == Placement::kBigNode) ++ready_reserved_;
  }
}

// One exchange is always let in, since the planner has found that it fits.
bool Scheduler::admit(const std::string& name) {
  const Recipe& recipe = frontier_.at(name).recipe;
  double share = recipe.pool_share;
  for (const auto& entry : exchanges_) share += entry.second.share;
  if (std::min(recipe.scratch.needed_bytes, product_bytes_) > free_bytes_ ||
      (recipe.pool_share != 0 && share > 1 && !exchanges_.empty()))
    return false;
  if (recipe.pool_share != 0) exchanges_[name].share = recipe.pool_share;
  if (const u64 held = std::min(recipe.scratch.held_bytes, free_bytes_); held != 0) {
    admitted_bytes_[name] += held;
    free_bytes_ -= held;
  }
  unwalked_.push_back(name);
  return true;
}

void Scheduler::release_room(const std::string& name) {
  const auto held = admitted_bytes_.extract(name);
  const auto exchange = exchanges_.extract(name);
  if (held) free_bytes_ += held.mapped();
  if (exchange) {
    for (const std::string& tile : exchange.mapped().tiles) known_.erase(tile);
    ended_exchanges_.push_back(name);
  }
  if (held || exchange)
    unadmitted_.remove_if(
        [&](const std::string& other) { return !frontier_.contains(other) || admit(other); });
}

void Scheduler::finish(const std::string& name) {
  Entry entry = std::move(frontier_.extract(name).mapped());
  unpause(entry);
  const std::optional<Task>& task = entry.recipe.task;
  for (const std::string& input : entry.inputs) end_use(input);
  if (!entry.node.stored) known_.insert(name);
  if (has_top_ || (task && task->is_leaf)) spend_inputs(entry.node, values_.is_unsaved(name), true);
  if (name == goal_.name) done_ = true;
  if (task && task->exchange && !entry.node.stored)
    exchanges_.at(task->exchange->product).tiles.push_back(name);
  release_room(name);
  for (const std::string& dependant : entry.dependants) {
    Entry& waiting = frontier_.at(dependant);
    --waiting.awaited;
    if (waiting.has_its_inputs()) proceed(dependant);
  }
}

// From the bottom up, so that what a kill leaves behind can still be reached from above. What a new node has
// spent may not show here yet. What an old one spent may have been made again, for a node that was lost.
void Scheduler::spend_inputs(const Node& node, bool for_unsaved, bool is_new) {
  const Nodes spent = node.spent ? node.spent() : Nodes();
  for (u64 i = 0; i < spent.size(); ++i) {
    const Node input = spent[i];
    if (frontier_.contains(input.name) || (!is_new && (!exists(input) || is_needed(input.name)))) continue;
    if (input.spent && !values_.is_spent(input.name) && exists(input))
      spend_inputs(input, for_unsaved, is_new);
    if (input.stored) values_.spend(input.name, for_unsaved);
  }
}

// Another job may have made a node, used it and deleted it, so the nodes that it leads to count as well. They
// are looked at from below, which is the order in which they go.
std::string Scheduler::highest_made(const std::string& name, std::unordered_set<std::string>& seen) const {
  if (!seen.insert(name).second) return "";
  const Entry& entry = frontier_.at(name);
  const bool made = entry.node.stored && values_.has(name);
  for (u64 i = 0; shared_ && i < entry.dependants.size(); ++i) {
    if (std::string above = highest_made(entry.dependants[i], seen); !above.empty()) return above;
  }
  return made ? name : "";
}

bool Scheduler::skip_if_made(const std::string& name) {
  while (frontier_.contains(name)) {
    std::unordered_set<std::string> seen;
    const std::string made = highest_made(name, seen);
    if (made.empty()) return false;
    drop_inputs(made);
    finish(made);
    const auto gone = [&](const std::string& node) { return !frontier_.contains(node); };
    std::erase_if(unwalked_, gone);
    unadmitted_.remove_if(gone);
    for (std::list<Task>* tasks : {&ready_, &foreign_})
      tasks->remove_if([&](const Task& task) { return gone(task.name); });
    ready_reserved_ = std::ranges::count(ready_, Placement::kBigNode, &Task::place);
  }
  return true;
}

// Forgets the nodes that were needed for this one alone.
void Scheduler::drop_inputs(const std::string& name) {
  for (const std::string& input : std::exchange(frontier_.at(name).inputs, {})) {
    end_use(input);
    const auto entry = frontier_.find(input);
    if (entry != frontier_.end()) std::erase(entry->second.paused, name);
    if (entry == frontier_.end() || std::erase(entry->second.dependants, name) == 0 ||
        !entry->second.dependants.empty())
      continue;
    drop_inputs(input);
    frontier_.erase(input);
    release_room(input);
  }
}

// The walk so far has gone the way that every job begins.
void Scheduler::meet_another_job() {
  if (std::exchange(shared_, true) || !exchanges_.empty() || !admitted_bytes_.empty()) return;
  if (std::ranges::any_of(frontier_, [](const auto& entry) { return entry.second.recipe.in_any_order; }))
    replan();
}

std::optional<Task> Scheduler::take(const Filter& acceptable, Search search) {
  const u64 most_ready = search == Search::kFar ? kMostReady : ready_.size() - ready_reserved_ + 1;
  for (auto found = std::ranges::find_if(ready_, acceptable); !done_;) {
    if (found == ready_.end()) {
      // Tiles may be what keeps the ready tasks out, so an exchange must get to its end.
      const bool urgent = !exchanges_.empty() && running_.empty();
      if (search == Search::kNone || walked() || (ready_.size() - ready_reserved_ >= most_ready && !urgent))
        break;
      const u64 before = ready_.size();
      walk_one_step();
      const auto added = static_cast<std::ptrdiff_t>(ready_.size() - before);
      found = std::find_if(std::prev(ready_.end(), added), ready_.end(), acceptable);
      continue;
    }
    Task task = std::move(*found);
    ready_.erase(found);
    if (task.place == Placement::kBigNode) --ready_reserved_;
    // The lease comes first, since its last holder published before it let go.
    if (leases_ != nullptr && task.is_leaf && !leases_->claim(task.name, now_)) {
      foreign_.push_back(std::move(task));
      meet_another_job();
    } else if (!task.is_leaf || !skip_if_made(task.name)) {
      running_.insert(task.name);
      return task;
    } else if (leases_ != nullptr) {
      leases_->release(task.name);
    }
    found = std::ranges::find_if(ready_, acceptable);
  }
  return std::nullopt;
}

std::optional<Task> Scheduler::take_foreign(const Filter& acceptable) {
  const auto found = std::ranges::find_if(foreign_, acceptable);
  if (found == foreign_.end()) return std::nullopt;
  Task task = std::move(*found);
  foreign_.erase(found);
  if (skip_if_made(task.name)) return take(acceptable);
  running_.insert(task.name);
  task.is_foreign = true;
  return task;
}

// After a replan the walk may not have come back to the task yet. It will see how things stand when it does.
bool Scheduler::stop_running(const std::string& name) {
  const auto entry = frontier_.find(name);
  return running_.erase(name) != 0 && entry != frontier_.end() && entry->second.has_its_inputs();
}

// The lease stays until the shard shows everywhere, which one that a rank holds may never do.
void Scheduler::complete(const std::string& name) {
  if (leases_ != nullptr && !values_.is_held(name)) released_.emplace_back(now_ + visibility_seconds_, name);
  if (stop_running(name)) finish(name);
}

void Scheduler::give_back(const std::string& name) {
  if (leases_ != nullptr) leases_->release(name);
  if (stop_running(name)) proceed(name);
}

// A job that has just run out of work looks sooner, so that a short wait stays short.
bool Scheduler::may_look() {
  const double usual_pause = visibility_seconds_ / kLooksPerVisibility;
  if (!running_.empty()) last_busy_ = now_;
  const double pause = running_.empty() ? std::min(usual_pause, (now_ - last_busy_) / 4) : usual_pause;
  if (now_ - last_look_ < std::max(kLeastLookSeconds, pause)) return false;
  last_look_ = now_;
  return true;
}

bool Scheduler::advance_time(double now) {
  now_ = now;
  for (; !released_.empty() && released_.front().first <= now; released_.pop_front()) {
    if (!running_.contains(released_.front().second)) leases_->release(released_.front().second);
  }
  if (foreign_.empty() || !may_look()) return false;
  const u64 before = frontier_.size();
  bool changed = false;
  const bool busy = !running_.empty() && !walked();
  u64 still_held = 0;
  for (u64 left = busy ? kForeignWhileBusy : foreign_.size();
       left > 0 && !foreign_.empty() && still_held < kForeignAtOnce; --left) {
    const std::string name = foreign_.front().name;
    if (foreign_.front().is_leaf ? leases_->held_by_another(name, now_) && !values_.has(name)
                                 : !skip_if_made(name)) {
      foreign_.splice(foreign_.end(), foreign_, foreign_.begin());
      ++still_held;
      continue;
    }
    changed = true;
    if (skip_if_made(name)) continue;
    foreign_.pop_front();
    proceed(name);
  }
  return changed || frontier_.size() != before;
}

}  // namespace pqrsa
