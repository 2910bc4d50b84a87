#include "storage/store/held.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/threads.h"

namespace pqrsa {
namespace {

std::atomic<HeldShards*> of_task = nullptr;

}  // namespace

HeldShards::HeldShards(RankStore& holder, const std::vector<HeldShard>& inputs, const HostNames& hosts,
                       bool holds)
    : rank_store_(holder), inputs_(inputs), hosts_(hosts), holds_(holds) {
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
