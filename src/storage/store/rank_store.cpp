#include "storage/store/rank_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>

#include "base/clock.h"
#include "base/threads.h"
#include "base/types.h"

namespace pqrsa {
namespace {

constexpr u64 kRequestTag = 0;
// Parcels that are read from the disk take memory until they have gone. One silent rank cannot take it all.
constexpr u64 kMostRead = 8, kMostReadForOne = 2;

// Tags come round again, so a late answer from one rank must not pass for another's.
u64 answer_key(u64 rank, u64 tag) { return rank * Wire::kTags + tag; }

std::atomic<HeldShards*> of_task = nullptr;

}  // namespace

RankStore::RankStore(u64 rank, Wire* wire) : rank_(rank), wire_(wire) {
  if (wire_ != nullptr) wire_->listen(std::bind_front(&RankStore::take_in, this));
}

void RankStore::read_in_background() {
  const std::lock_guard lock(mutex_);
  if (wire_ == nullptr || closed_) return;
  reader_ = std::thread(&RankStore::read_for_others, this);
  reads_in_background_ = true;
}

void RankStore::close() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(closed_, true)) return;
  }
  wanted_from_disk_.notify_all();
  if (wire_ != nullptr) wire_->listen({});
  if (reader_.joinable()) reader_.join();
  const std::lock_guard lock(wire_mutex_);
  wire_ = nullptr;
}

bool RankStore::is_overfull(bool for_shards, u64 more_bytes) const {
  return memory_bytes_ + more_bytes + slab_slack_bytes(limits_.memory_bytes, for_shards) + index_bytes() >
         room_bytes_;
}

void RankStore::spill(const ParcelName& name, const Parcel& parcel) {
  std::unique_lock lock(mutex_);
  if (!file_) file_ = std::make_shared<NamelessFile>(limits_.local_dir);
  lock.unlock();
  const u64 offset = file_->append(*parcel);
  lock.lock();
  traffic_.spilled_bytes += parcel->size();
  on_disk_[name] = {offset, parcel->size()};
}

// Only the worker changes what is kept, so between tasks it may read that without the lock.
void RankStore::make_room(u64 task_bytes, u64 result_bytes) {
  const auto less = [](u64 a, u64 b) { return a - std::min(a, b); };
  threads_ = thread_count();
  room_bytes_ = limits_.local_dir.empty() ? UINT64_MAX : less(limits_.memory_bytes, task_bytes);
  std::vector<std::pair<ParcelName, Parcel>> leaving;
  const auto leave = [&](const auto& entry) { memory_bytes_ -= leaving.emplace_back(entry).second->size(); };

  const auto shards = in_memory_.lower_bound({kShardGroup});
  for (auto entry = shards; entry != in_memory_.end() && is_overfull(true, result_bytes); ++entry)
    leave(*entry);
  for (auto entry = shards; entry != in_memory_.begin() && is_overfull(false, 0);) leave(*--entry);
  parallel_for(leaving.size(), [&](u64 i) {
    const auto [name, parcel] = std::move(leaving[i]);
    try {
      spill(name, parcel);
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): its reader reports it.
    }
    const std::lock_guard lock(mutex_);
    in_memory_.erase(name);
  });
  move_together(less(limits_.memory_bytes, task_bytes + result_bytes + memory_bytes_ + index_bytes()));
  if (index_bytes() >= kMiB) trim_memory(less(limits_.memory_bytes, index_bytes()));
}

// The master counts parcels, and not the gaps that others have left between them.
void RankStore::move_together(u64 spare_bytes) {
  if (!vacate_sparse_slabs(spare_bytes)) return;
  std::vector<Parcel*> moving;
  for (auto& [name, parcel] : in_memory_) {
    if (parcel->should_move()) moving.push_back(&parcel);
  }
  parallel_for(moving.size(), [&](u64 i) {
    Parcel copy = parcel_of(**moving[i]);
    const std::lock_guard lock(mutex_);
    moving[i]->swap(copy);
  });
}

void RankStore::keep(const ParcelName& name, Parcel parcel) {
  std::unique_lock lock(mutex_);
  if (is_overfull(name.group == kShardGroup, parcel->size())) {
    lock.unlock();
    return spill(name, parcel);
  }
  memory_bytes_ += parcel->size();
  CHECK(in_memory_.emplace(name, std::move(parcel)).second);
}

void RankStore::forget(const ParcelRange& range) {
  most_index_bytes_ = index_bytes();
  const auto take_from = [&](auto& tier, const auto& release) {
    for (auto entry = tier.lower_bound({range.group, range.first_value, range.first}); entry != tier.end();) {
      const auto [group, value, index] = entry->first;
      if (group != range.group || value - range.first_value >= range.values) break;
      if (index - range.first >= range.count) {
        entry = tier.lower_bound({group, index < range.first ? value : value + 1, range.first});
        continue;
      }
      const std::lock_guard lock(mutex_);
      release(entry->second);
      entry = tier.erase(entry);
    }
  };
  std::vector<Extent> holes;
  take_from(in_memory_, [&](const Parcel& parcel) { memory_bytes_ -= parcel->size(); });
  take_from(on_disk_, [&](const Extent& extent) { holes.push_back(extent); });
  parallel_for(holes.size(), [&](u64 i) { file_->discard(holes[i].offset, holes[i].bytes); });
  const std::lock_guard lock(mutex_);
  if (on_disk_.empty()) file_.reset();
}

// Null if it would have to be read, and may not be.
Parcel RankStore::look_up(const ParcelName& name, bool may_read) {
  std::unique_lock lock(mutex_);
  if (const auto entry = in_memory_.find(name); entry != in_memory_.end()) return entry->second;
  const auto entry = on_disk_.find(name);
  if (entry == on_disk_.end()) return new_parcel(0);
  if (!may_read) return nullptr;
  const Extent extent = entry->second;
  const std::shared_ptr<const NamelessFile> file = file_;
  lock.unlock();
  auto bytes = new_parcel(extent.bytes);
  try {
    file->read(*bytes, extent.offset);
  } catch (const FileError&) {
    return new_parcel(0);
  }
  return bytes;
}

std::future<Parcel> RankStore::ask(u64 rank, const ParcelName& name) {
  if (rank == rank_) return std::async(std::launch::deferred, &RankStore::look_up, this, name, true);
  static std::atomic<u64> tickets{0};  // An answer may come after its session has ended.
  const Request request{name, rank, 1 + tickets++ % (Wire::kTags - 1)};
  std::unique_lock lock(mutex_);
  if (closed_) throw Interrupted();
  std::future<Parcel> answer = (answers_[answer_key(rank, request.tag)] = {}).get_future();
  lock.unlock();
  send(rank, kRequestTag, parcel_of(bytes_of(std::array{request})));
  return answer;
}

void RankStore::send(u64 to, u64 tag, Parcel parcel) {
  const std::shared_lock lock(wire_mutex_);
  if (wire_ != nullptr) wire_->send(to, tag, std::move(parcel));
}

Parcel RankStore::await(std::future<Parcel> answer) {
  constexpr std::chrono::milliseconds kBetweenLooks(20);
  if (answer.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) return answer.get();
  const double start = steady_seconds();
  for (auto pause = kBetweenLooks.zero(); answer.wait_for(pause) != std::future_status::ready;
       pause = kBetweenLooks) {
    throw_if_interrupted();
    if (steady_seconds() - start >= limits_.timeout_seconds) return nullptr;
  }
  Parcel parcel = answer.get();
  const std::lock_guard lock(mutex_);
  traffic_.waiting_seconds += (steady_seconds() - start) / real(threads_);
  traffic_.fetched_bytes += parcel->size();
  return parcel;
}

void RankStore::abandon() {
  const std::lock_guard lock(mutex_);
  answers_.clear();
}

void RankStore::take_in(Packet packet) {
  std::unique_lock lock(mutex_);
  if (packet.tag != kRequestTag) {
    const auto answer = answers_.extract(answer_key(packet.from, packet.tag));
    lock.unlock();
    if (answer) answer.mapped().set_value(std::move(packet.bytes));
    return;
  }
  const bool may_read = !reads_in_background_;
  lock.unlock();
  Request request;
  if (packet.bytes->size() != sizeof(request)) return;
  std::memcpy(&request, packet.bytes->begin(), sizeof(request));
  request = {request.name, packet.from, request.tag % Wire::kTags};
  if (Parcel parcel = look_up(request.name, may_read))
    return send(request.rank, request.tag, std::move(parcel));
  lock.lock();
  unanswered_.push_back(request);
  wanted_from_disk_.notify_one();
}

void RankStore::read_for_others() {
  constexpr std::chrono::microseconds kForOneToGo(100);
  std::list<std::pair<u64, std::weak_ptr<const ParcelBytes>>> on_their_way;
  const auto has_room = [&](const Request& request) {
    const u64 for_it =
        std::ranges::count_if(on_their_way, [&](const auto& each) { return each.first == request.rank; });
    return on_their_way.size() < kMostRead && for_it < kMostReadForOne;
  };
  for (std::unique_lock lock(mutex_); !closed_;) {
    on_their_way.remove_if([](const auto& each) { return each.second.expired(); });
    const auto next = std::ranges::find_if(unanswered_, has_room);
    if (next == unanswered_.end()) {
      unanswered_.empty() ? wanted_from_disk_.wait(lock)
                          : void(wanted_from_disk_.wait_for(lock, kForOneToGo));
      continue;
    }
    const Request request = *next;
    unanswered_.erase(next);
    lock.unlock();
    Parcel parcel = look_up(request.name, true);
    on_their_way.emplace_back(request.rank, parcel);
    send(request.rank, request.tag, std::move(parcel));
    lock.lock();
  }
}

HeldShards::HeldShards(RankStore& rank_store, const std::vector<HeldShard>& inputs, const HostNames& hosts,
                       bool holds)
    : rank_store_(rank_store), inputs_(inputs), hosts_(hosts), holds_(holds) {
  of_task = this;
}

HeldShards::~HeldShards() {
  of_task = nullptr;
  rank_store_.abandon();
  for (const u64 id : begun_) rank_store_.forget({kShardGroup, id, 1});
}

HeldShards* HeldShards::current() { return of_task; }

std::optional<HeldShard> HeldShards::begin(const std::string& name) {
  if (!holds_) return std::nullopt;
  return HeldShard{name, rank_store_.rank(), begun_.emplace_back(rank_store_.new_shard_id())};
}

void HeldShards::keep(const HeldShard& shard, u64 index, Parcel parcel) {
  try {
    rank_store_.keep({kShardGroup, shard.id, index}, std::move(parcel));
  } catch (const FileError& error) {
    throw no_local_room(shard.name, shard.rank, error);
  }
}

std::vector<HeldShard> HeldShards::hand_over() {
  for (const HeldShard& shard : made_) std::erase(begun_, shard.id);
  return std::move(made_);
}

const HeldShard* HeldShards::find(const std::string& name) const {
  const auto found = std::ranges::lower_bound(inputs_, name, {}, &HeldShard::name);
  return found != inputs_.end() && found->name == name ? &*found : nullptr;
}

void HeldShards::read(const HeldShard& shard, u64 first, u64 end, u64 ahead,
                      const std::function<bool(u64, const ParcelBytes&)>& open) const {
  std::deque<std::future<Parcel>> answers;
  for (u64 index = first; index < end; ++index) {
    throw_if_interrupted();
    while (answers.size() < std::min(ahead, end - index))
      answers.push_back(rank_store_.ask(shard.rank, {kShardGroup, shard.id, index + answers.size()}));
    const Parcel parcel = rank_store_.await(std::move(answers.front()));
    answers.pop_front();
    if (!parcel || !open(index, *parcel)) throw lost_parcel(shard.name, shard.rank, hosts_, parcel);
  }
}

BadShard no_local_room(const std::string& name, u64 rank, const FileError& error) {
  return BadShard::missing(name, fmt::format("has no room on the local disk ({})", error.what()))
      .on_rank(rank);
}

BadShard lost_parcel(const std::string& name, u64 rank, const HostNames& hosts, const Parcel& parcel) {
  const char* how =
      !parcel ? "does not come from" : (parcel->size() == 0 ? "was lost by" : "came damaged from");
  return BadShard::missing(name, fmt::format("{} {} (rank {})", how, hosts.at(std::to_string(rank)), rank))
      .on_rank(rank, !parcel);
}

}  // namespace pqrsa
