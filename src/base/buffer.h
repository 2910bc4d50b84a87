// Aligned, uninitialised arrays. Large ones sit on huge pages and are reused, since touching fresh
// memory can cost more than the arithmetic done in it.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "base/types.h"

namespace pqrsa {

constexpr u64 kHugePageBytes = 2 * kMiB;

void* acquire_memory(u64 bytes);  // Aligned to 64 bytes. Throws std::bad_alloc.
void release_memory(void* memory, u64 bytes);

// Released memory is kept only while live and kept memory together stay within the most that was ever live,
// or that is expected. This lowers that mark to `bytes`, and maps them as one block, still untouched. Buffers
// that are cut from it merge when they are released, so longer ones can follow in the same pages.
// Where the caller can spare more for that, `room_bytes` takes its place, and so serves task after task.
void expect_memory(u64 bytes, u64 room_bytes = 0);

// Of the memory that is resident for buffers, what none has needed since that call.
u64 unneeded_memory_bytes();

// Nor is released memory kept where it would take the buffers of all sizes, together, past this.
void limit_memory(u64 bytes, u64 threads = 1);

// Gives released memory back to the system, until the live and the kept buffers take at most this.
void trim_memory(u64 bytes);
// What the live buffers leave of that limit, for each of those threads.
u64 spare_bytes_per_thread();

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(u64 size) : data_(static_cast<T*>(acquire_memory(size * sizeof(T)))), size_(size) {}
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() { release_memory(data_, size_ * sizeof(T)); }

  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  u64 size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](u64 i) { return data_[i]; }
  const T& operator[](u64 i) const { return data_[i]; }
  std::span<T> slice(u64 first, u64 count) { return {data_ + first, count}; }
  std::span<const T> slice(u64 first, u64 count) const { return {data_ + first, count}; }

 private:
  T* data_ = nullptr;
  u64 size_ = 0;
};

}  // namespace pqrsa
