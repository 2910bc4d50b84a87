// The bytes that pass between ranks.
//
// Parcels of one size share slabs from the pool of buffers. So they lie on huge pages that are used again,
// which spares page faults, and RDMA the registering of new memory.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>

#include "base/record.h"
#include "base/types.h"

namespace pqrsa {

class ParcelBytes {
 public:
  // A message's size seldom comes twice, so it gets no slab.
  explicit ParcelBytes(u64 size, bool is_message = false);
  ParcelBytes(const ParcelBytes&) = delete;
  ~ParcelBytes();

  u64 size() const { return size_; }
  u8* begin() { return data_; }
  u8* end() { return data_ + size_; }
  const u8* begin() const { return data_; }
  const u8* end() const { return data_ + size_; }

  // Whether vacate_sparse_slabs wants it replaced by a copy.
  bool should_move() const;

 private:
  u8* data_ = nullptr;
  u64 size_;
  struct Slab* slab_ = nullptr;
};

using Parcel = std::shared_ptr<const ParcelBytes>;

inline std::shared_ptr<ParcelBytes> new_parcel(u64 bytes, bool is_message = false) {
  return std::make_shared<ParcelBytes>(bytes, is_message);
}

// Parcels [first, first + count) of each of some values that ranks hold. A group is the tiles of one
// exchange, or else all the shards.
struct ParcelRange {
  u64 group = 0;
  u64 first_value = 0, values = UINT64_MAX;
  u64 first = 0, count = UINT64_MAX;
};
PQRSA_RECORD(ParcelRange, group, first_value, values, first, count)

constexpr u64 kShardGroup = UINT64_MAX;
constexpr u64 kParcelIndexBytes = 128;  // What a rank keeps in memory for each parcel, wherever that lies.

// Of a rank's memory, what it leaves free beside its parcels, since their slabs are partly empty. Slabs grow
// with the memory, and the program's own share covers the smallest. The blocks of shards have many sizes,
// each with slabs of its own, and so need more than tiles do.
constexpr u64 slab_slack_bytes(u64 memory_bytes, bool for_shards) {
  return std::clamp(memory_bytes / 12, 16 * kMiB, 2 * kGiB) - 16 * kMiB +
         (for_shards ? std::min(memory_bytes / 6, 64 * kMiB) : 0);
}

using HostNames = std::map<std::string, std::string>;  // By rank, in decimal.

// A shard that a rank holds, as value `id` of that group.
struct HeldShard {
  std::string name;
  u64 rank = 0, id = 0, bytes = 0;
};
PQRSA_RECORD(HeldShard, name, rank, id, bytes)

Parcel parcel_of(ConstBytes bytes, bool is_message = false);

// Puts no more parcels in the emptiest slabs, until the gaps in the others take at most `spare_bytes`, or
// are too few to empty another. Returns whether any parcel should move.
bool vacate_sparse_slabs(u64 spare_bytes);

u64 slab_bytes_in_use();

struct Packet {
  u64 from = 0, tag = 0;
  Parcel bytes;
};

// How parcels pass between ranks.
class Wire {
 public:
  static constexpr u64 kTags = 32760;  // A few less than every MPI has.

  virtual ~Wire() = default;

  // For any thread. It does not wait, and holds on to the parcel until that has gone.
  virtual void send(u64 to, u64 tag, Parcel parcel) = 0;
  // From now on, packets go to this, on the wire's own thread, which it must not hold up. Without one they
  // are dropped.
  virtual void listen(std::function<void(Packet)> listener) = 0;
};

}  // namespace pqrsa
