#include "campaign/forecast/filesystem_rate.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/crypto.h"
#include "base/machine.h"
#include "base/threads.h"
#include "base/units.h"

namespace pqrsa {
namespace {

constexpr u64 kTimedPieceBytes = kMiB, kMostTimedBytes = kGiB;

void drop_from_cache(const fs::path& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
  close(fd);
}

// Each round doubles the file and syncs it, so a slow filesystem is not left with much to write.
FilesystemRate time_own_file(const fs::path& folder, u64 ranks, double seconds) {
  const u64 free_bytes = fs::space(folder).available;
  const u64 most_pieces = std::min(kMostTimedBytes, free_bytes / 4 / ranks) / kTimedPieceBytes;
  Buffer<u8> piece(kTimedPieceBytes);
  Keystream(Secret{}).read(piece, 0, 0);  // A filesystem may compress.
  const TemporaryName name(temporary_beside(folder / "speed"));
  File::create(name.path(), Access::kOwner);
  const double start = steady_seconds();
  u64 pieces = 0;
  do {
    const u64 more = std::max<u64>(1, pieces);
    File file = File::open_for_update(name.path());
    parallel_for(more, [&](u64 i) { file.write_at(piece, (pieces + i) * kTimedPieceBytes); });
    file.sync_and_close();
    pieces += more;
  } while (2 * pieces <= most_pieces && steady_seconds() < start + seconds / 3);
  drop_from_cache(name.path());
  const File file = File::open(name.path());
  parallel_ranges(pieces, [&](u64 first, u64 last) {
    Buffer<u8> own(kTimedPieceBytes);
    for (u64 i = first; i < last; ++i) file.read_at(own, i * kTimedPieceBytes);
  });
  return {2 * pieces * kTimedPieceBytes, steady_seconds() - start, free_bytes, {host_name()}};
}

// It is also a barrier.
FilesystemRate sum_of_all(Transport& transport, FilesystemRate sum) {
  if (transport.rank() != 0) {
    transport.send(0, sum);
    transport.await();
    return sum;
  }
  for (u64 i = 1; i < transport.ranks(); ++i) {
    auto other = transport.await().body.as<FilesystemRate>();
    sum.bytes += other.bytes;
    sum.seconds = std::max(sum.seconds, other.seconds);
    sum.free_bytes = std::max(sum.free_bytes, other.free_bytes);
    sum.hosts.merge(other.hosts);
  }
  transport.send_to_others({});
  return sum;
}

}  // namespace

FilesystemRate FilesystemRate::measure(Transport& transport, const fs::path& folder, double seconds) {
  FilesystemRate own = sum_of_all(transport, {});
  try {
    own = time_own_file(folder, transport.ranks(), seconds);
  } catch (const std::runtime_error& error) {  // The other ranks are waiting for this one.
    say(fmt::format("the filesystem is not timed on {}: {}", host_name(), error.what()));
  }
  return sum_of_all(transport, own);
}

}  // namespace pqrsa
