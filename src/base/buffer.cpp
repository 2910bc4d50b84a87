#include "base/buffer.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <new>

#include "base/machine.h"

namespace pqrsa {
namespace {

constexpr u64 kGrainBytes = 64 * kKiB;  // A multiple of every size of page but the huge one.
constexpr u64 kPooledFromBytes = 2 * kMiB;
constexpr u64 kReservedFromBytes = 32 * kMiB;
constexpr u64 kAlignment = 64;

// Left to itself, glibc raises these with the largest block ever freed, until each thread's arena may keep
// 64 MiB. Buffers below the pool's size still stay in the arenas, where reusing them is cheap.
[[gnu::constructor]] void bound_arenas() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(kPooledFromBytes));
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(2 * kPooledFromBytes));
#endif
}

// A block that is released is taken to lie in that thread's NUMA domain, and goes back there if it can.
class Pool {
 public:
  void* acquire(u64 bytes) {
    const u64 domain = numa_domain();
    const std::lock_guard lock(mutex_);
    char* memory = take_kept(bytes, domain);
    const u64 peak = std::max(peak_bytes_, live_bytes_ + bytes);
    if (memory == nullptr) {
      unmap_down_to(peak - live_bytes_ - bytes);
      // A part of a huge page would be faulted in small ones.
      const u64 whole = round_up(bytes, kHugePageBytes);
      memory = map_aligned(whole);
      if (memory == nullptr) throw std::bad_alloc();
      if (whole != bytes) kept_.emplace(memory + bytes, Block{whole - bytes, domain});
      kept_bytes_ += whole - bytes;
    }
    peak_bytes_ = peak;
    live_bytes_ += bytes;
    most_live_bytes_ = std::max(most_live_bytes_, live_bytes_);
    return memory;
  }

  void release(char* memory, u64 bytes) {
    const u64 domain = numa_domain();
    const std::lock_guard lock(mutex_);
    live_bytes_ -= bytes;
    kept_bytes_ += bytes;
    const auto block = kept_.emplace(memory, Block{bytes, domain}).first;
    merge_with_next(block);
    if (block != kept_.begin()) merge_with_next(std::prev(block));
  }

  void expect(u64 bytes, u64 room_bytes) {
    const u64 domain = numa_domain();
    const std::lock_guard lock(mutex_);
    most_small_bytes_ = small_bytes_.load();
    most_live_bytes_ = live_bytes_;
    keep_within(std::max(bytes, room_bytes));
    // An eighth is left for small buffers, which come from elsewhere.
    const u64 whole = std::max({bytes - bytes / 8, room_bytes, live_bytes_});
    const u64 wanted = (whole - live_bytes_) / kHugePageBytes * kHugePageBytes;
    // What is kept has been zeroed already, so it stays unless it is far too little.
    if (wanted < kReservedFromBytes || 3 * kept_bytes_ >= 2 * wanted) return;
    char* memory = map_aligned(wanted);
    if (memory == nullptr) return;
    unmap_down_to(0);
    kept_.emplace(memory, Block{kept_bytes_ = wanted, domain, wanted});
    peak_bytes_ = std::max(peak_bytes_, live_bytes_ + wanted);
  }

  // The arenas keep what they once held, so the pool gives way to the most that small buffers have taken.
  void add_small(u64 bytes) {
    const u64 now = small_bytes_ += bytes;
    if (now <= most_small_bytes_) return;
    const std::lock_guard lock(mutex_);
    most_small_bytes_ = std::max(most_small_bytes_.load(), now);
    keep_within(limit_bytes_ - std::min(limit_bytes_.load(), now));
  }

  void trim(u64 bytes) {
    const std::lock_guard lock(mutex_);
    keep_within(bytes - std::min(bytes, most_small_bytes_.load()));
  }

  void remove_small(u64 bytes) { small_bytes_ -= bytes; }
  void limit(u64 bytes, u64 threads) {
    limit_bytes_ = bytes;
    threads_ = threads;
  }

  u64 unneeded() {
    const std::lock_guard lock(mutex_);
    u64 resident = live_bytes_ + kept_bytes_;
    for (const auto& entry : kept_) resident -= entry.second.untouched_bytes;
    return resident - std::min(resident, most_live_bytes_);
  }

  u64 spare_per_thread() {
    const std::lock_guard lock(mutex_);
    return (limit_bytes_ - std::min(limit_bytes_.load(), live_bytes_ + most_small_bytes_)) / threads_;
  }

 private:
  struct Block {
    u64 bytes, domain;
    u64 untouched_bytes = 0;  // At its start.
  };
  using Blocks = std::map<char*, Block>;

  void keep_within(u64 bytes) {
    peak_bytes_ = std::max(live_bytes_, std::min(peak_bytes_, bytes));
    unmap_down_to(peak_bytes_ - live_bytes_);
  }

  void merge_with_next(Blocks::iterator block) {
    const auto next = std::next(block);
    if (next == kept_.end() || block->first + block->second.bytes != next->first ||
        block->second.domain != next->second.domain || next->second.untouched_bytes != 0)
      return;
    block->second.bytes += next->second.bytes;
    kept_.erase(next);
  }

  char* take_from_end(Blocks::iterator block, u64 bytes) {
    kept_bytes_ -= bytes;
    block->second.bytes -= bytes;
    block->second.untouched_bytes = std::min(block->second.untouched_bytes, block->second.bytes);
    char* memory = block->first + block->second.bytes;
    if (block->second.bytes == 0) kept_.erase(block);
    return memory;
  }

  char* take_kept(u64 bytes, u64 domain) {
    const auto best = std::ranges::min_element(kept_, {}, [&](const Blocks::value_type& block) {
      return std::tuple(block.second.bytes < bytes, block.second.domain != domain, block.second.bytes);
    });
    return best == kept_.end() || best->second.bytes < bytes ? nullptr : take_from_end(best, bytes);
  }

  void unmap_down_to(u64 bytes) {
    while (kept_bytes_ > bytes) {
      const auto smallest = std::ranges::min_element(
          kept_, {}, [](const Blocks::value_type& block) { return block.second.bytes; });
      const u64 excess = std::min(smallest->second.bytes, round_up(kept_bytes_ - bytes, kHugePageBytes));
      munmap(take_from_end(smallest, excess), excess);
    }
  }

  static char* map_aligned(u64 bytes) {
    void* mapping =
        mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    const u64 lead = -reinterpret_cast<u64>(mapping) % kHugePageBytes;
    char* memory = static_cast<char*>(mapping) + lead;
    if (lead != 0) munmap(mapping, lead);
    munmap(memory + bytes, kHugePageBytes - lead);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }

  std::mutex mutex_;
  Blocks kept_;
  u64 live_bytes_ = 0, most_live_bytes_ = 0;
  u64 kept_bytes_ = 0;
  u64 peak_bytes_ = 0;
  std::atomic<u64> limit_bytes_ = UINT64_MAX, small_bytes_ = 0, most_small_bytes_ = 0, threads_ = 1;
};

// Never destroyed: static buffers and abandoned tasks may outlive any destructor.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

}  // namespace

void* acquire_memory(u64 bytes) {
  if (bytes >= kPooledFromBytes) return pool().acquire(round_up(bytes, kGrainBytes));
  // glibc's aligned allocation passes over a hole of just the right size, and so creeps through its arena.
  u8* block = static_cast<u8*>(operator new(bytes + kAlignment));
  const u64 lead = kAlignment - reinterpret_cast<u64>(block) % kAlignment;
  block[lead - 1] = static_cast<u8>(lead);
  if (bytes >= kGrainBytes) pool().add_small(bytes);
  return block + lead;
}

void release_memory(void* memory, u64 bytes) {
  if (bytes < kPooledFromBytes) {
    if (bytes >= kGrainBytes) pool().remove_small(bytes);
    u8* start = static_cast<u8*>(memory);
    if (start != nullptr) operator delete(start - start[-1]);
  } else {
    pool().release(static_cast<char*>(memory), round_up(bytes, kGrainBytes));
  }
}

void limit_memory(u64 bytes, u64 threads) { pool().limit(bytes, threads); }

void trim_memory(u64 bytes) { pool().trim(bytes); }
u64 spare_bytes_per_thread() { return pool().spare_per_thread(); }

u64 unneeded_memory_bytes() { return pool().unneeded(); }

void expect_memory(u64 bytes, u64 room_bytes) {
  pool().expect(bytes, room_bytes);
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace pqrsa
