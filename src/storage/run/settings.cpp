#include "storage/run/settings.h"

#include <algorithm>

namespace pqrsa {
namespace {

// Code and libraries with MPI take about 35 MiB. The rest is for the first thread, and shards' headers.
constexpr u64 kProgramBytes = 48 * kMiB;
// Two stacks, since a rank has two teams; the planes of short products (0.7 MiB); strips, sealed blocks and
// pieces being read (kThreadBufferBytes); what its malloc arena keeps; and rounding to huge pages.
constexpr u64 kThreadBytes = 8 * kMiB;
// Threads get at most one part for this many that arrays get.
constexpr u64 kArrayShare = 2;
// For tasks that go through their integers in pieces.
constexpr u64 kLeastArrayBytes = 8 * kMiB;

// A budget below the program's own size cannot bound the process. It bounds the arrays alone, which lets
// small inputs cross every threshold.
constexpr u64 kArraysOnlyBelowBytes = 32 * kMiB;
constexpr u64 kArraysOnlyThreads = 4;

// What those two allow for MPI, and for the block of a shard that a thread reads and the one that it writes.
constexpr u64 kUsualMpiBytes = 16 * kMiB, kUsualBlockBytes = kMiB, kBlocksHeld = 2;

u64 long_block_bytes(const RankMemory& rank) {
  return kBlocksHeld * (std::max(rank.block_bytes, kUsualBlockBytes) - kUsualBlockBytes);
}

// The first thread also holds a block that is not yet full, for each of a task's shards.
u64 program_bytes(const RankMemory& rank) {
  return kProgramBytes + (std::max(rank.mpi_bytes, kUsualMpiBytes) - kUsualMpiBytes) +
         2 * long_block_bytes(rank);
}

u64 each_thread_bytes(const RankMemory& rank) { return kThreadBytes + long_block_bytes(rank); }

u64 wanted_thread_bytes(const RankMemory& rank) {
  return (std::max<u64>(1, rank.wanted_threads) - 1) * each_thread_bytes(rank);
}

u64 thread_bytes(const RankMemory& rank) {
  return std::min(wanted_thread_bytes(rank),
                  (rank.bytes - std::min(rank.bytes, program_bytes(rank))) / (1 + kArrayShare));
}

}  // namespace

u64 RankMemory::threads() const {
  if (bytes < kArraysOnlyBelowBytes) return std::min(wanted_threads, kArraysOnlyThreads);
  return 1 + thread_bytes(*this) / each_thread_bytes(*this);
}

u64 RankMemory::task_bytes() const {
  if (bytes < kArraysOnlyBelowBytes) return bytes - bytes / 4;
  return bytes < least_bytes_for(0) ? 0 : bytes - program_bytes(*this) - thread_bytes(*this);
}

u64 RankMemory::least_bytes_for(u64 array_bytes) const {
  const u64 shared = array_bytes + std::min(wanted_thread_bytes(*this), ceil_div(array_bytes, kArrayShare));
  return round_up(program_bytes(*this) + std::max(shared, kLeastArrayBytes), kMiB);
}

u64 RankMemory::least_bytes_for_all_threads() const {
  return least_bytes_for(kArrayShare * wanted_thread_bytes(*this));
}

u64 ample_rank_bytes(u64 array_bytes) {
  return RankMemory{.wanted_threads = UINT32_MAX}.least_bytes_for(array_bytes);
}

}  // namespace pqrsa
