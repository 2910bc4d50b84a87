#include "campaign/forecast/transfer_rates.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <deque>

#include "base/buffer.h"
#include "base/crypto.h"
#include "base/machine.h"
#include "base/threads.h"
#include "base/units.h"
#include "storage/store/rank_store.h"

namespace pqrsa {
namespace {

constexpr u64 kParcelBytes = 768 * kKiB, kShortParcelBytes = kParcelBytes / 32, kParcelsAhead = 32;
constexpr std::array kWays{&LinkRates::parcels, &LinkRates::short_parcels, &LinkRates::plain,
                           &LinkRates::uncached};

Buffer<u8> sample_parcel() {
  Buffer<u8> bytes(kParcelBytes);
  Keystream(Secret{}).read(bytes, 0, 0);  // A disk may compress.
  return bytes;
}

template <class Choose>
WireCost combine(const WireCost& a, const WireCost& b, Choose choose) {
  return {choose(a.seconds, b.seconds), choose(a.cpu_seconds, b.cpu_seconds),
          choose(a.page_faults, b.page_faults)};
}

// It is also a barrier.
LinkRates slowest_of_all(Transport& transport, LinkRates rates) {
  if (transport.rank() != 0) {
    transport.send(0, rates);
    return transport.await().body.as<LinkRates>();
  }
  for (u64 i = 1; i < transport.ranks(); ++i) {
    const auto other = transport.await().body.as<LinkRates>();
    for (const auto way : kWays) rates.*way = combine(rates.*way, other.*way, std::ranges::max);
    rates.local_per_byte = std::max(rates.local_per_byte, other.local_per_byte);
  }
  transport.send_to_others(rates);
  return rates;
}

WireCost used_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {steady_seconds(), cpu_seconds(), real(usage.ru_minflt + usage.ru_majflt)};
}

// The ways take turns. The rank half way round is on another node, however a launcher deals them out in
// blocks. A rank still serves after its own last parcel, so each turn ends when all are done.
LinkRates time_wire(Transport& transport, double seconds) {
  const u64 parcels = seconds < 0.1 ? kParcelsAhead : 256,
            turns = std::max<u64>(1, static_cast<u64>(8 * seconds));
  const u64 shift = transport.ranks() / 2, partner = (transport.rank() + shift) % transport.ranks();
  RankStore store(transport.rank(), transport.wire());
  store.set_limits({.memory_bytes = UINT64_MAX});
  store.make_room();
  const Buffer<u8> sample = sample_parcel();
  for (const u64 bytes : {kParcelBytes, kShortParcelBytes}) {
    for (u64 i = 0; i < parcels; ++i)
      store.keep({.value = bytes, .index = i}, parcel_of(sample.slice(0, bytes)));
  }
  const auto fetch = [&](u64 bytes, u64 ahead) {
    std::deque<std::future<Parcel>> answers;
    for (u64 i = 0; i < parcels + ahead; ++i) {
      if (i < parcels) answers.push_back(store.ask(partner, {.value = bytes, .index = i}));
      if (i < ahead) continue;
      CHECK(store.await(std::move(answers.front()))->size() == bytes);
      answers.pop_front();
    }
  };
  const auto send_plainly = [&](bool distinct) {
    transport.send_plainly(shift, kParcelBytes, parcels, distinct);
  };
  const auto add_turn = [&](WireCost& sum, const std::function<void()>& turn) {
    const WireCost before = used_so_far();
    turn();
    slowest_of_all(transport, {});
    sum = combine(sum, combine(used_so_far(), before, std::minus()),
                  [&](double a, double b) { return a + b / real(turns * parcels * kParcelBytes); });
  };
  LinkRates rates, connecting;
  slowest_of_all(transport, {});
  for (u64 turn = 0; turn <= turns; ++turn) {
    LinkRates& sums = turn == 0 ? connecting : rates;
    add_turn(sums.parcels, [&] { fetch(kParcelBytes, kParcelsAhead); });
    add_turn(sums.short_parcels, [&] { fetch(kShortParcelBytes, 0); });
    add_turn(sums.plain, [&] { send_plainly(false); });
    add_turn(sums.uncached, [&] { send_plainly(true); });
  }
  return rates;
}

double time_disk(const fs::path& folder, u64 most_bytes, double seconds) {
  Buffer<u8> parcel = sample_parcel();
  NamelessFile file(folder);
  u64 bytes = 0;
  const double start = steady_seconds();
  do {
    for (u64 i = 0; i < kParcelsAhead; ++i) bytes = file.append(parcel) + kParcelBytes;
    file.evict();
  } while (bytes < most_bytes && steady_seconds() < start + seconds / 2);
  for (u64 at = 0; at < bytes; at += kParcelBytes) file.read(parcel, at);
  return (steady_seconds() - start) / real(2 * bytes);
}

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

double LinkRates::cpu_seconds_per_parcel() const {
  return std::max(
      0.0, short_parcels.cpu_seconds * real(kParcelBytes) - parcels.cpu_seconds * real(kShortParcelBytes));
}

LinkRates LinkRates::measure(Transport& transport, const fs::path& local_dir, double seconds) {
  LinkRates rates = transport.wire() != nullptr ? time_wire(transport, seconds / 2) : LinkRates();
  try {
    if (!local_dir.empty()) rates.local_per_byte = time_disk(local_dir, kGiB, seconds / 2);
  } catch (const FileError& error) {  // The other ranks are waiting for this one.
    say(error);
  }
  return slowest_of_all(transport, rates);
}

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
