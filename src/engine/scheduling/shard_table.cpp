#include "engine/scheduling/shard_table.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <sstream>

namespace pqrsa {
namespace {

// Lists the files that wait for a checkpoint. The next job could not find them from the goal.
constexpr const char* kSpentNote = "work/spent";

// The entries that a name stands for, in order.
template <class Map, class Visit>
void visit_under(const Map& map, const std::string& name, const Visit& visit) {
  if (const auto own = map.find(name); own != map.end()) visit(own->first, own->second);
  for (const std::string& folder : {parts_of(name), name}) {  // '0' follows '/'.
    for (auto entry = map.lower_bound(folder + "/"), end = map.lower_bound(folder + "0"); entry != end;
         ++entry)
      visit(entry->first, entry->second);
  }
}

template <class Map>
std::vector<std::string> names_under(const Map& map, const std::string& name) {
  std::vector<std::string> names;
  visit_under(map, name, [&](const std::string& key, const auto&) { names.push_back(key); });
  return names;
}

u64 sum_of(const std::map<std::string, u64>& files) {
  const auto sizes = std::views::values(files);
  return std::accumulate(sizes.begin(), sizes.end(), u64{0});
}

}  // namespace

void ShardTable::set_limits(const StoreLimits& limits, bool holding) {
  budget_bytes_ = limits.budget_bytes;
  if (std::exchange(counts_files_, counts_files_ || holding || budget_bytes_ != UINT64_MAX) ||
      budget_bytes_ == UINT64_MAX)
    return;
  files_ = catalog_.work_files();
  file_bytes_ = sum_of(files_);
  std::istringstream lines(catalog_.note(kSpentNote));
  for (std::string name; std::getline(lines, name);) {
    if (!names_under(files_, name).empty()) add_spent(name, kPerhaps);
  }
  const std::map<std::string, u64> found = files_;
  for (const auto& [name, bytes] : found) {
    const std::string head = head_of(name);
    if (head.empty() ? limits.is_step && limits.is_step(name)
                     : !found.contains(head) && !catalog_.surely_has(head))
      add_spent(name, kPerhaps);
  }
}

void ShardTable::advance_time(double now) {
  now_ = now;
  for (; !aging_.empty() && aging_.front().first + visibility_seconds_ <= now; aging_.pop_front()) {
    const auto& [since, name] = aging_.front();
    new_files_.erase(name);
    const auto spent = spent_.find(name);
    if (spent != spent_.end() && spent->second.kind == kForGood && spent->second.since == since)
      delete_files(name, false);
  }
}

bool ShardTable::has(const std::string& name) const {
  return is_held(name) || has_just_made(name) || catalog_.has(name);
}

bool ShardTable::holds_parts_of(const std::string& name) const {
  const auto part = held_.lower_bound(parts_of(name) + "/");
  return part != held_.end() && head_of(part->first) == name;
}

std::optional<u64> ShardTable::home_of(const Task& task) const {
  std::map<u64, u64> bytes;
  for (const std::string& name : task.operands) {
    const auto held = held_.find(name);
    if (held == held_.end()) continue;
    const u64 rank = held->second.rank;
    bytes[rank] += held->second.task_bytes;
    if (2 * bytes[rank] >= task.cost.read_limbs * kLimbBytes) return rank;
  }
  return std::nullopt;
}

std::vector<HeldShard> ShardTable::locate(const Task& task) const {
  std::vector<HeldShard> shards;
  for (const std::string& operand : std::set(task.operands.begin(), task.operands.end())) {
    visit_under(held_, operand, [&](const std::string& name, const Held& held) {
      shards.push_back({name, held.rank, held.id, held.bytes});
    });
  }
  if (!std::ranges::is_sorted(shards, {}, &HeldShard::name)) std::ranges::sort(shards, {}, &HeldShard::name);
  return shards;
}

bool ShardTable::has_room(u64 bytes) const {
  return file_bytes_ - std::reduce(spent_bytes_.begin(), spent_bytes_.end()) + bytes_[kDue] + bytes <=
         budget_bytes_;
}

// The oldest spent files go first. A saved copy of what a rank still holds is the last resort.
void ShardTable::make_room(u64 bytes) {
  const auto fits = [&] { return file_bytes_ + bytes <= budget_bytes_; };
  if (fits()) return;
  std::multimap<double, std::string> by_age;
  for (const auto& [name, spent] : spent_) {
    if (!spent.files.empty()) by_age.emplace(spent.since, name);
  }
  for (const auto& [since, name] : by_age) {
    if (!fits()) delete_files(name, true);
  }
  for (auto& [name, held] : held_) {
    if (fits() || held.state != kSaved || !head_of(name).empty()) continue;
    delete_files(name, true);
    for (const std::string& part : names_under(held_, name)) set_state(held_.at(part), kUnsaved);
  }
}

void ShardTable::begin_file(const std::string& name, u64 bytes) {
  if (!counts_files_) return;
  // A killed job may have left this file or its parts. They are kept as they are, so are no longer spent.
  for (const std::string& each : names_under(spent_, name)) file_bytes_ -= sum_of(take_spent(each));
  make_room(bytes);
  file_bytes_ += bytes - std::exchange(files_[name], bytes);
}

void ShardTable::end_file(const std::string& name, bool written) {
  if (written) {
    new_files_.insert(name);
    aging_.emplace_back(now_, name);
  } else if (const auto file = files_.extract(name)) {
    file_bytes_ -= file.mapped();
  }
}

void ShardTable::set_state(Held& held, State state) {
  --count_.at(held.state);
  bytes_.at(held.state) -= held.bytes;
  held.state = state;
  ++count_.at(state);
  bytes_.at(state) += held.bytes;
}

// A task publishes an integer's parts before its head.
void ShardTable::adopt(const Task& task, const std::vector<HeldShard>& made) {
  u64 task_bytes = 0;
  for (const HeldShard& shard : made) {
    task_bytes += shard.bytes;
    if (!held_.emplace(shard.name, Held{shard.rank, shard.id, shard.bytes, task_bytes}).second) {
      forget_(shard.rank, {kShardGroup, shard.id, 1});
      continue;
    }
    held_bytes_[shard.rank] += shard.bytes;
    ++count_[kPart];
    bytes_[kPart] += shard.bytes;
    if (!head_of(shard.name).empty()) continue;
    task_bytes = 0;
    const State state = std::ranges::count(task.unsaved, shard.name) != 0 ? kLeftOut : kUnsaved;
    for (const std::string& name : names_under(held_, shard.name)) set_state(held_.at(name), state);
  }
}

void ShardTable::drop(const std::string& name) {
  const Held held = held_.extract(name).mapped();
  --count_.at(held.state);
  bytes_.at(held.state) -= held.bytes;
  held_bytes_[held.rank] -= held.bytes;
  forget_(held.rank, {kShardGroup, held.id, 1});
}

std::map<std::string, u64> ShardTable::take_spent(const std::string& name) {
  auto spent = spent_.extract(name);
  if (!spent) return {};
  --spent_count_.at(spent.mapped().kind);
  spent_bytes_.at(spent.mapped().kind) -= sum_of(spent.mapped().files);
  return std::move(spent.mapped().files);
}

void ShardTable::add_spent(const std::string& name, Spending kind) {
  Spent spent{kind, now_, take_spent(name)};
  for (const std::string& each : names_under(files_, name))
    file_bytes_ -= std::exchange(spent.files[each], files_.extract(each).mapped());
  ++spent_count_.at(kind);
  spent_bytes_.at(kind) += sum_of(spent.files);
  spent_[name] = std::move(spent);
}

// The delay only spares other jobs some work, so it gives way to a budget.
void ShardTable::spend(const std::string& name, bool for_unsaved) {
  if (in_checkpoint()) return void(spent_in_checkpoint_[name] = for_unsaved);
  for (const std::string& each : names_under(held_, name)) drop(each);
  add_spent(name, for_unsaved ? kUntilSaved : kForGood);
  // Its files may have been spent under another name, as a folder's are.
  const auto has_its_files = [&](const auto& spent) {
    return !names_under(spent.second.files, name).empty();
  };
  if (budget_bytes_ != UINT64_MAX)
    return for_unsaved && std::ranges::any_of(spent_, has_its_files) ? note_spent()
                                                                     : delete_files(name, true);
  if (!for_unsaved) aging_.emplace_back(now_, name);
}

void ShardTable::note_spent() {
  if (budget_bytes_ == UINT64_MAX) return;
  std::string lines;
  for (const auto& [name, spent] : spent_) lines += name + "\n";
  catalog_.set_note(kSpentNote, lines);
}

void ShardTable::need(const std::string& name) {
  if (spent_.empty() && spent_in_checkpoint_.empty()) return;
  std::vector<std::string> covering{name, head_of(name)};
  for (u64 end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1))
    covering.push_back(name.substr(0, end));
  // Parts that seemed to have no head, as in a stale listing, are needed if it has appeared since.
  if (const std::vector<std::string> parts = names_under(spent_, name); !parts.empty() && catalog_.has(name))
    covering.insert(covering.end(), parts.begin(), parts.end());
  for (const std::string& each : covering) {
    spent_in_checkpoint_.erase(each);
    for (const auto& [file, bytes] : take_spent(each))
      file_bytes_ -= files_.emplace(file, bytes).second ? 0 : bytes;
  }
}

// A file that is not yet old may not show here without asking.
void ShardTable::delete_files(const std::string& name, bool at_once) {
  file_bytes_ -= sum_of(take_spent(name));
  for (const std::string& each : names_under(files_, name)) file_bytes_ -= files_.extract(each).mapped();
  new_files_.erase(name);
  for (const std::string& folder : {parts_of(name), name})  // '0' follows '/'.
    new_files_.erase(new_files_.lower_bound(folder + "/"), new_files_.lower_bound(folder + "0"));
  at_once ? catalog_.remove(name) : catalog_.remove_old(name);
}

void ShardTable::delete_spent() {
  for (const auto& [name, spent] : std::map(spent_)) {
    if (spent.kind == kForGood) delete_files(name, true);
  }
}

void ShardTable::remove(const std::string& name) {
  for (const std::string& each : names_under(held_, name)) drop(each);
  delete_files(name, true);
}

void ShardTable::set_aside(const std::string& name) {
  if (is_held(name)) drop(name);
  new_files_.erase(name);
  catalog_.set_aside(name);
  end_file(name, false);
}

void ShardTable::lose(const std::string& name) {
  if (!is_held(name)) return;
  const std::string whole = is_unsaved(name) && !head_of(name).empty() ? head_of(name) : name;
  for (const std::string& each : names_under(held_, whole)) drop(each);
}

void ShardTable::lose_rank(u64 rank) {
  for (const auto& [name, held] : std::map(held_)) {
    if (held.rank == rank) lose(name);
  }
}

void ShardTable::start_over() {
  for (const auto& [name, held] : std::map(held_)) {
    if (held.state == kPart) drop(name);
  }
  for (auto& [name, spent] : spent_) spent.kind = kPerhaps;
  spent_count_ = {0, 0, spent_.size()};
  spent_bytes_ = {0, 0, std::reduce(spent_bytes_.begin(), spent_bytes_.end())};
  spent_in_checkpoint_.clear();
  new_files_.clear();
}

void ShardTable::begin_checkpoint(bool all) {
  for (auto& [name, held] : held_) {
    if (held.state != kUnsaved && (!all || held.state != kLeftOut)) continue;
    set_state(held, kDue);
    (head_of(name).empty() && (held.bytes == 0 || holds_parts_of(name)) ? due_last_ : due_).push_back(name);
  }
}

std::optional<HeldShard> ShardTable::next_to_save(u64 rank) {
  if (due_.empty() && count_[kSaving] == 0) due_.swap(due_last_);
  if (due_.empty()) return std::nullopt;
  const auto own = std::ranges::find_if(
      due_, [&](const auto& name) { return !is_held(name) || held_.at(name).rank == rank; });
  if (own != due_.end()) std::swap(*own, due_.back());
  const std::string name = std::move(due_.back());
  due_.pop_back();
  if (!is_held(name) || held_.at(name).state != kDue) return next_to_save(rank);  // It was lost meanwhile.
  Held& held = held_.at(name);
  set_state(held, kSaving);
  return HeldShard{name, held.rank, held.id, held.bytes};
}

void ShardTable::end_saving(const std::string& name, bool saved) {
  if (!is_held(name) || held_.at(name).state != kSaving) return;
  set_state(held_.at(name), saved ? kSaved : kDue);
  if (!saved) due_.push_back(name);
}

void ShardTable::end_checkpoint() {
  if (spent_count_[kUntilSaved] + spent_in_checkpoint_.size() == 0) return;
  for (const auto& [name, spent] : std::map(spent_)) {
    if (spent.kind == kUntilSaved) spend(name, false);
  }
  for (const auto& [name, for_unsaved] : std::exchange(spent_in_checkpoint_, {})) spend(name, for_unsaved);
  note_spent();
}

}  // namespace pqrsa
