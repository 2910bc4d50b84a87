#include "storage/store/parcel.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "base/buffer.h"

namespace pqrsa {

struct Slab {
  Buffer<u8> memory;
  u64 slot_bytes;
  std::vector<u8*> free;
  bool vacated = false;

  u64 slots() const { return memory.size() / slot_bytes; }
};

namespace {

constexpr u64 kSlabFromBytes = kKiB, kSlotAlignment = 64, kLeastSlots = 10;
constexpr u64 kHeldShare = 64, kMostSlabBytes = 256 * kMiB, kNegligibleShare = 50;

class Slabs {
 public:
  std::pair<u8*, Slab*> take(u64 bytes) {
    const u64 slot_bytes = round_up(bytes, kSlotAlignment);
    const std::lock_guard lock(mutex_);
    std::set<Slab*>& open = open_[slot_bytes];
    if (open.empty()) open.insert(add_slab(slot_bytes));
    Slab* slab = *open.begin();
    u8* slot = slab->free.back();
    slab->free.pop_back();
    if (slab->free.empty()) open.erase(slab);
    return {slot, slab};
  }

  void give_back(u8* slot, Slab* slab) {
    const std::lock_guard lock(mutex_);
    slab->free.push_back(slot);
    if (slab->free.size() == 1 && !slab->vacated) open_[slab->slot_bytes].insert(slab);
    if (slab->free.size() < slab->slots()) return;
    open_[slab->slot_bytes].erase(slab);
    bytes_ -= slab->memory.size();
    delete slab;
  }

  bool vacate(u64 spare_bytes) {
    const std::lock_guard lock(mutex_);
    std::map<u64, u64> gaps;  // By the size of slot.
    std::vector<Slab*> sparse;
    u64 gap_bytes = 0;
    for (const auto& [slot_bytes, open] : open_) {
      for (Slab* slab : open) gaps[slot_bytes] += sparse.emplace_back(slab)->free.size();
      gap_bytes += gaps[slot_bytes] * slot_bytes;
    }
    if (gap_bytes <= spare_bytes) return false;
    std::ranges::sort(sparse, std::greater(),
                      [](Slab* slab) { return slab->free.size() * slab->slot_bytes; });
    bool any = false;
    for (Slab* slab : sparse) {
      if (gap_bytes <= spare_bytes || gaps[slab->slot_bytes] < slab->slots()) continue;
      gaps[slab->slot_bytes] -= slab->slots();
      gap_bytes -= slab->slots() * slab->slot_bytes;
      open_[slab->slot_bytes].erase(slab);
      any = slab->vacated = true;
    }
    return any;
  }

  u64 bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  // Slabs grow with what is held, since a process may have only 65,530 mappings. Of three sizes, it takes the
  // one that leaves the least over.
  Slab* add_slab(u64 slot_bytes) {
    const u64 least = round_up(
        std::max(kLeastSlots * slot_bytes, std::min(bytes_ / kHeldShare, kMostSlabBytes)), kHugePageBytes);
    const u64 bytes = std::ranges::min({least, least + kHugePageBytes, least + 2 * kHugePageBytes}, {},
                                       [&](u64 each) { return each % slot_bytes * kNegligibleShare / each; });
    auto* slab = new Slab{Buffer<u8>(bytes), slot_bytes};
    slab->free.reserve(slab->slots());
    for (u64 i = slab->slots(); i-- > 0;) slab->free.push_back(&slab->memory[i * slot_bytes]);
    bytes_ += slab->memory.size();
    return slab;
  }

  std::mutex mutex_;
  std::map<u64, std::set<Slab*>> open_;  // Those with a free slot, by its size. Their parcels own them.
  u64 bytes_ = 0;
};

// Never destroyed, since an abandoned task may still hold parcels.
Slabs& slabs() {
  static auto* const instance = new Slabs;
  return *instance;
}

}  // namespace

ParcelBytes::ParcelBytes(u64 size, bool is_message) : size_(size) {
  if (is_message || size < kSlabFromBytes) {
    data_ = new u8[size];
  } else {
    std::tie(data_, slab_) = slabs().take(size);
  }
}

ParcelBytes::~ParcelBytes() { slab_ == nullptr ? delete[] data_ : slabs().give_back(data_, slab_); }

bool ParcelBytes::should_move() const { return slab_ != nullptr && slab_->vacated; }

Parcel parcel_of(ConstBytes bytes, bool is_message) {
  auto parcel = new_parcel(bytes.size(), is_message);
  std::copy_n(bytes.data(), bytes.size(), parcel->begin());
  return parcel;
}

bool vacate_sparse_slabs(u64 spare_bytes) { return slabs().vacate(spare_bytes); }

u64 slab_bytes_in_use() { return slabs().bytes(); }

}  // namespace pqrsa
