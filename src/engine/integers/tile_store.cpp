#include "engine/integers/tile_store.h"

#include <fmt/format.h>

#include <cstring>

#include "base/threads.h"
#include "engine/integers/limb_spans.h"
#include "storage/store/rank_store.h"

namespace pqrsa {
namespace {

constexpr u64 kPastEndLimbs = kNttSlackBytes / kLimbBytes;
constexpr u64 kCachedLimbs = 32 * kNttPrimeBits;  // Of a parcel, at a time.

// Its blocks are whole groups of one slice.
Store for_tiles(Store store, const TilePlan& plan) {
  store.options.block_limbs = std::max(store.options.block_limbs, kNttPrimeBits);
  return aligned_to(store, plan.slice_limbs());
}

class ShardSink : public TileSink {
 public:
  ShardSink(const Store& store, const TilePlan& plan, u64 slices, const Task& task, TaskContext& context)
      : store_(for_tiles(store, plan)),
        slice_limbs_(plan.slice_limbs()),
        shard_(store_, task.name, slices * slice_limbs_),
        context_(context) {}

  void append(u64 slices, const Pack& pack) override {
    shard_.append_blocks(slices * slice_limbs_, [&](Limbs room, u64 at) {
      pack(room, at);
      return room;
    });
  }

  void publish() override {
    shard_.close({});
    context_.publish(shard_);
  }

 private:
  Store store_;
  u64 slice_limbs_;
  ShardWriter shard_;
  TaskContext& context_;
};

// Numbers the pieces of all its ranges, and shares them out among the threads.
class PieceSource : public TileSource {
 public:
  PieceSource(const TilePlan& plan, u64 piece_limbs, std::vector<SliceRange> ranges)
      : piece_limbs_(piece_limbs),
        slice_pieces_(plan.slice_limbs() / piece_limbs),
        ranges_(std::move(ranges)) {
    for (const SliceRange& range : ranges_) starts_.push_back(starts_.back() + range.count * slice_pieces_);
  }

  void read(u64 slices, const Unpack& unpack) override {
    parallel_for(slices * slice_pieces_, [&](u64 i) {
      throw_if_interrupted();
      read_piece(next_ + i, i * piece_limbs_, unpack);
    });
    next_ += slices * slice_pieces_;
  }

 protected:
  struct Piece {
    u64 range, input, index;  // The last is within the input.
  };

  u64 pieces() const { return starts_.back(); }
  Piece piece(u64 number) const {
    const u64 range = std::ranges::upper_bound(starts_, number) - starts_.begin() - 1;
    return {range, ranges_[range].input, ranges_[range].first * slice_pieces_ + number - starts_[range]};
  }

  virtual void read_piece(u64 number, u64 at, const Unpack& unpack) = 0;

  const u64 piece_limbs_, slice_pieces_;
  const std::vector<SliceRange> ranges_;

 private:
  std::vector<u64> starts_{0};
  u64 next_ = 0;
};

// The system reads the next range while the task unpacks this one.
class ShardSource : public PieceSource {
 public:
  ShardSource(const Store& store, const TilePlan& plan, std::vector<std::string> inputs,
              std::vector<SliceRange> ranges)
      : PieceSource(plan, for_tiles(store, plan).options.block_limbs, std::move(ranges)),
        store_(store),
        inputs_(std::move(inputs)),
        opened_(ranges_.size()) {}

 private:
  struct Opened {
    std::mutex mutex;
    std::unique_ptr<ShardReader> shard;
    u64 pieces_read = 0;
  };

  void open(u64 number) {
    const SliceRange& range = ranges_[number];
    const u64 slice_limbs = slice_pieces_ * piece_limbs_;
    Opened& opened = opened_[number];
    const std::lock_guard lock(opened.mutex);
    if (opened.pieces_read != 0 || opened.shard) return;
    opened.shard = std::make_unique<ShardReader>(store_, inputs_[range.input]);
    opened.shard->expect(range.first * slice_limbs, range.count * slice_limbs);
  }

  void read_piece(u64 number, u64 at, const Unpack& unpack) override {
    const auto [range, input, index] = piece(number);
    open(range);
    if (range + 1 < ranges_.size() && index == ranges_[range].first * slice_pieces_) open(range + 1);
    Natural limbs(piece_limbs_ + kPastEndLimbs);
    Opened& opened = opened_[range];
    opened.shard->read(limbs.slice(0, piece_limbs_), index * piece_limbs_);
    if (const std::lock_guard lock(opened.mutex);
        ++opened.pieces_read == ranges_[range].count * slice_pieces_)
      opened.shard.reset();
    unpack(limbs.slice(0, piece_limbs_), at);
  }

  const Store& store_;
  std::vector<std::string> inputs_;
  std::vector<Opened> opened_;
};

using Salt = decltype(ParcelSeal::salt);

// The salt is fresh each time that a tile is computed, so no key seals one index twice.
Secret parcel_key(const Store& store, const std::string& tile, const Salt& salt) {
  return store.secret.derive(fmt::format("pqrsa parcel 1\nname={}\nsalt={}\n", tile, to_hex(salt)));
}

class ParcelSink : public TileSink {
 public:
  ParcelSink(const Store& store, const TilePlan& plan, const Task& task, TaskContext& context)
      : task_(task),
        context_(context),
        slice_parcels_(plan.slice_parcels()),
        limbs_(plan.slice_limbs() / slice_parcels_),
        next_{task.exchange.value().inputs.group, task.exchange.value().tile} {
    random_bytes(salt_);
    key_ = parcel_key(store, task.name, salt_);
    context.rank_store().forget({next_.group, next_.value, 1});
  }

  void append(u64 slices, const Pack& pack) override {
    try {
      parallel_for(slices * slice_parcels_, [&](u64 i) {
        throw_if_interrupted();
        const u64 index = next_.index + i;
        context_.rank_store().keep({next_.group, next_.value, index}, sealed(index, i * limbs_, pack));
      });
    } catch (const FileError& error) {
      throw no_local_room(task_.name, context_.rank_store().rank(), error);
    }
    next_.index += slices * slice_parcels_;
  }

  void publish() override { context_.account({}); }

 private:
  Parcel sealed(u64 index, u64 at, const Pack& pack) const {
    const auto parcel = new_parcel(limbs_ * kLimbBytes + sizeof(ParcelSeal));
    BlockSeal cipher(key_);
    cipher.begin(index, true);
    std::array<u64, kCachedLimbs> plain;
    for (u64 done = 0; done < limbs_; done += kCachedLimbs) {
      const Limbs part(plain.data(), std::min(kCachedLimbs, limbs_ - done));
      pack(part, at + done);
      cipher.update(parcel->begin() + done * kLimbBytes, bytes_of(part));
    }
    const ParcelSeal seal{salt_, cipher.make_tag()};
    std::memcpy(parcel->end() - sizeof(seal), &seal, sizeof(seal));
    return parcel;
  }

  const Task& task_;
  TaskContext& context_;
  u64 slice_parcels_, limbs_;
  ParcelName next_;
  Salt salt_{};
  Secret key_;
};

class ParcelSource : public PieceSource {
 public:
  ParcelSource(const Store& store, const TilePlan& plan, std::vector<std::string> inputs,
               std::vector<SliceRange> ranges, const Task& task, RankStore& rank_store)
      : PieceSource(plan, plan.slice_limbs() / plan.slice_parcels(), std::move(ranges)),
        store_(store),
        exchange_(task.exchange.value()),
        hosts_(task.hosts),
        rank_store_(rank_store),
        inputs_(std::move(inputs)),
        keys_(inputs_.size()) {
    constexpr u64 kMostAhead = 512, kMemoryShare = 8;
    ahead_ = std::clamp<u64>(task.memory_bytes / kMemoryShare / plan.parcel_bytes(), 1, kMostAhead);
  }
  ~ParcelSource() override { rank_store_.abandon(); }

 private:
  struct Key {
    std::once_flag derived;
    std::optional<Secret> secret;
  };

  // Beyond the task's share, each thread has a parcel on its way within its own allowance.
  Parcel fetch(u64 number) {
    std::unique_lock lock(mutex_);
    for (; asked_ < std::min(number + ahead_, pieces()); ++asked_) {
      const Piece next = piece(asked_);
      answers_[asked_] =
          rank_store_.ask(exchange_.holders.at(next.input),
                          {exchange_.inputs.group, exchange_.inputs.first_value + next.input, next.index});
    }
    std::future<Parcel> answer = std::move(answers_.extract(number).mapped());
    lock.unlock();
    return rank_store_.await(std::move(answer));
  }

  void read_piece(u64 number, u64 at, const Unpack& unpack) override {
    const Piece own = piece(number);
    const Parcel parcel = fetch(number);
    const auto lost = [&] {
      return lost_parcel(inputs_[own.input], exchange_.holders.at(own.input), hosts_, parcel);
    };
    ParcelSeal seal{};
    if (!parcel || parcel->size() != piece_limbs_ * kLimbBytes + sizeof(seal)) throw lost();
    std::memcpy(&seal, parcel->end() - sizeof(seal), sizeof(seal));
    Key& key = keys_[own.input];
    std::call_once(key.derived, [&] { key.secret = parcel_key(store_, inputs_[own.input], seal.salt); });
    BlockSeal cipher(key.secret.value());
    cipher.begin(own.index, false);
    std::array<u64, kCachedLimbs + kPastEndLimbs> plain;
    for (u64 done = 0; done < piece_limbs_; done += kCachedLimbs) {
      const Limbs part(plain.data(), std::min(kCachedLimbs, piece_limbs_ - done));
      cipher.update(writable_bytes_of(part).data(), {parcel->begin() + done * kLimbBytes, part.size_bytes()});
      unpack(part, at + done);
    }
    if (!cipher.match_tag(seal.tag)) throw lost();
  }

  const Store& store_;
  const ExchangeRole& exchange_;
  const HostNames& hosts_;
  RankStore& rank_store_;
  std::vector<std::string> inputs_;
  std::vector<Key> keys_;
  u64 ahead_ = 0;

  std::mutex mutex_;
  u64 asked_ = 0;
  std::map<u64, std::future<Parcel>> answers_;
};

}  // namespace

std::unique_ptr<TileSink> TileSink::open(const Store& store, const TilePlan& plan, u64 slices,
                                         const Task& task, TaskContext& context) {
  if (plan.exchanged) return std::make_unique<ParcelSink>(store, plan, task, context);
  return std::make_unique<ShardSink>(store, plan, slices, task, context);
}

std::unique_ptr<TileSource> TileSource::open(const Store& store, const TilePlan& plan,
                                             std::vector<std::string> inputs, std::vector<SliceRange> ranges,
                                             const Task& task, TaskContext& context) {
  if (plan.exchanged)
    return std::make_unique<ParcelSource>(store, plan, std::move(inputs), std::move(ranges), task,
                                          context.rank_store());
  return std::make_unique<ShardSource>(store, plan, std::move(inputs), std::move(ranges));
}

}  // namespace pqrsa
