#include "storage/store/shard.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "base/threads.h"
#include "storage/store/rank_store.h"

namespace pqrsa {
namespace {

constexpr u64 kNoteIndex = UINT64_MAX;
constexpr int kReadAttempts = 2;
constexpr u64 kMostAhead = 16;  // Blocks that a thread has asked another rank for.

// The salt is fresh for each write, so no key seals one index twice.
Secret shard_key(const Store& store, const std::string& name, const ShardHeader& header) {
  return store.secret.derive(
      fmt::format("pqrsa shard 1\nblock_limbs={}\nlimbs={}\nname={}\nsalt={}\nsealed={}\n",
                  header.block_limbs, header.limbs, name, to_hex(header.salt), header.sealed));
}

// How the header's parcel of a held shard begins. The note follows.
struct HeldHeader {
  u64 limbs, block_limbs;
  Digest salt;
  Tag tag;
};

const HeldShard* find_held(const std::string& name) {
  return HeldShards::current() != nullptr ? HeldShards::current()->find(name) : nullptr;
}

// Every task of a pass opens every tile of the pass before, and for small tiles HDF5 takes longer over that
// than the reading does. So headers are remembered by their files' stamps. They are authenticated each time
// all the same.
class HeaderCache {
 public:
  std::optional<ShardHeader> read(const File& file, bool afresh) {
    const std::string key = file.path().string() + " " + file.stamp();
    std::unique_lock lock(mutex_);
    if (!afresh && headers_.contains(key)) return headers_.at(key);
    lock.unlock();
    std::optional<ShardHeader> header = read_container(file);
    if (!header) return header;
    const u64 bytes = kEntryBytes + header->tags.size() * sizeof(Tag) + header->note.size();
    lock.lock();
    if (bytes_ + bytes > kMostBytes) {
      headers_.clear();
      bytes_ = 0;
    }
    if (bytes <= kMostBytes) headers_[key] = *header;
    bytes_ += bytes;
    return header;
  }

 private:
  static constexpr u64 kMostBytes = 4 * kMiB, kEntryBytes = 512;

  std::mutex mutex_;
  std::map<std::string, ShardHeader> headers_;
  u64 bytes_ = 0;
};

}  // namespace

std::string temporaries_of(const std::string& job) { return fmt::format("{}/tmp/{}", kWorkFolder, job); }

bool Store::has(const std::string& name) const {
  return find_held(name) != nullptr || seems_to_exist(path(name));
}

fs::path Store::new_temporary(const std::string& name) const {
  if (!name.starts_with(kWorkFolder) && name.find('/') != std::string::npos &&
      !link_target(path(name).parent_path()).empty())
    return temporary_beside(path(name));
  const fs::path folder = path(temporaries_of(job));
  make_folders(folder);
  return folder / random_hex(8);
}

bool Store::await(const std::string& name) const {
  if (options.visibility_seconds == 0) return has(name) || file_exists(path(name));
  return await_file(path(name), options.visibility_seconds);
}

// The user knows the shard, not its temporary name.
template <class Work>
void ShardWriter::naming_errors(Work work) {
  const IoTimer timer;
  try {
    work();
  } catch (const FileError& error) {
    // Another job took this one for dead, or finished the run, and cleared the temporary files. Or a
    // purge took the link to the durable directory.
    if (error.code() == ENOENT || error.code() == EXDEV)
      throw BadShard::missing(name_, "vanished while it was written");
    throw error.told_of("write", store_.path(name_));
  }
}

ShardWriter::ShardWriter(const Store& store, std::string name, u64 limbs)
    : store_(store), name_(std::move(name)) {
  if (HeldShards::current() != nullptr) held_ = HeldShards::current()->begin(name_);
  header_.limbs = limbs;
  header_.block_limbs = store.options.block_limbs;
  header_.sealed = store.options.seal || held_;
  header_.tags.resize(ceil_div(limbs, header_.block_limbs) + 1);
  random_bytes(header_.salt);
  key_ = shard_key(store, name_, header_);
  if (held_) return;
  header_.offset_bytes = limbs_offset_bytes(limbs);
  temporary_.emplace(store.new_temporary(name_));
  naming_errors([&] { file_ = std::make_unique<File>(File::create(temporary_->path(), Access::kOwner)); });
}

void ShardWriter::append(ConstLimbs limbs) {
  CHECK(written_limbs_ + partial_block_.size() + limbs.size() <= header_.limbs);
  if (!partial_block_.empty()) {
    const ConstLimbs rest_of_block =
        limbs.first(std::min(limbs.size(), header_.block_limbs - partial_block_.size()));
    partial_block_.insert(partial_block_.end(), rest_of_block.begin(), rest_of_block.end());
    if (partial_block_.size() < header_.block_limbs) return;
    write_blocks(partial_block_);
    limbs = limbs.subspan(rest_of_block.size());
  }
  const ConstLimbs rest = limbs.last(limbs.size() % header_.block_limbs);
  write_blocks(limbs.first(limbs.size() - rest.size()));
  partial_block_.assign(rest.begin(), rest.end());
}

void ShardWriter::write_blocks(ConstLimbs limbs) {
  append_blocks(limbs.size(), [&](Limbs room, u64 at) { return limbs.subspan(at, room.size()); });
}

void ShardWriter::append_blocks(u64 limbs, const std::function<ConstLimbs(Limbs, u64)>& make) {
  const u64 block_limbs = header_.block_limbs, room_limbs = std::min(block_limbs, limbs);
  CHECK(limbs == 0 || (written_limbs_ % block_limbs == 0 && written_limbs_ + limbs <= header_.limbs));
  const auto offset_of = [&](u64 at) { return header_.offset_bytes + (written_limbs_ + at) * kLimbBytes; };
  // The disk works while the task computes, and not only at the sync.
  constexpr u64 kFlushLimbs = 4 * kMiB / kLimbBytes;
  const bool flushes = !held_ && written_limbs_ % kFlushLimbs + limbs >= kFlushLimbs;
  parallel_ranges_holding(ceil_div(limbs, block_limbs), room_limbs * kLimbBytes, [&](u64 first, u64 last) {
    BlockSeal seal(key_);
    Buffer<u64> room(room_limbs);
    for (u64 at = first * block_limbs; at < last * block_limbs; at += block_limbs) {
      const u64 block = (written_limbs_ + at) / block_limbs;
      const Limbs own = room.slice(0, std::min(block_limbs, limbs - at));
      const ConstBytes bytes = bytes_of(make(own, at));
      if (held_) {
        const auto parcel = new_parcel(bytes.size() + sizeof(Tag), own.size() != block_limbs);
        std::ranges::copy(seal.seal({parcel->begin(), bytes.size()}, bytes, block),
                          parcel->begin() + bytes.size());
        HeldShards::current()->keep(*held_, block, parcel);
        continue;
      }
      naming_errors([&] {
        header_.tags[block] =
            header_.sealed ? seal.seal(writable_bytes_of(own), bytes, block) : seal.sign(bytes, block);
        file_->write_at(header_.sealed ? bytes_of(own) : bytes, offset_of(at));
      });
    }
    const IoTimer timer;
    if (flushes)
      file_->begin_sync(first == 0 ? 0 : offset_of(first * block_limbs), offset_of(last * block_limbs));
  });
  written_limbs_ += limbs;
}

void ShardWriter::close(const Document& note) {
  write_blocks(partial_block_);
  CHECK(written_limbs_ == header_.limbs);
  const std::string text = note.text();
  header_.note.resize(text.size());
  header_.tags.back() = BlockSeal(key_).seal(header_.note, bytes_of(text), kNoteIndex);
  if (held_) {
    const HeldHeader start{header_.limbs, header_.block_limbs, header_.salt, header_.tags.back()};
    const auto parcel = new_parcel(sizeof(start) + text.size(), true);
    std::memcpy(parcel->begin(), &start, sizeof(start));
    std::ranges::copy(header_.note, parcel->begin() + sizeof(start));
    held_->bytes = header_.limbs * kLimbBytes;
    return HeldShards::current()->keep(*held_, HeldShards::kHeaderIndex, parcel);
  }
  naming_errors([&] {
    write_container(*file_, header_);
    file_->sync_and_close();
  });
}

void ShardWriter::publish() {
  if (held_) return HeldShards::current()->publish(*held_);
  naming_errors([&] {
    make_folders(store_.path(name_).parent_path());
    publish_file(temporary_.value().path(), store_.path(name_));
  });
}

void ShardWriter::replace() {
  naming_errors([&] {
    make_folders(store_.path(name_).parent_path());
    replace_file(temporary_.value().path(), store_.path(name_));
  });
}

std::unique_ptr<ShardWriter> write_shard(const Store& store, const std::string& name, ConstLimbs limbs,
                                         const Document& note) {
  auto writer = std::make_unique<ShardWriter>(store, name, limbs.size());
  writer->append(limbs);
  writer->close(note);
  return writer;
}

std::unique_ptr<ShardWriter> copy_shard(const Store& store, const std::string& name) {
  const ShardReader shard(store, name);
  Store alike = store;
  alike.options.block_limbs = shard.block_limbs();
  auto copy = std::make_unique<ShardWriter>(alike, name, shard.limbs());
  copy->append_blocks(shard.limbs(), [&](Limbs room, u64 at) {
    shard.read(room, at);
    return room;
  });
  copy->close(shard.note());
  return copy;
}

ShardReader::ShardReader(const Store& store, std::string name)
    : name_(std::move(name)), visibility_seconds_(store.options.visibility_seconds), held_(find_held(name_)) {
  if (held_ != nullptr) {
    constexpr u64 kIndex = HeldShards::kHeaderIndex;
    HeldShards::current()->read(*held_, kIndex, kIndex + 1, 1, [&](u64, const ParcelBytes& parcel) {
      HeldHeader start{};
      if (parcel.size() < sizeof(start)) return false;
      std::memcpy(&start, parcel.begin(), sizeof(start));
      header_ = {.limbs = start.limbs,
                 .block_limbs = start.block_limbs,
                 .salt = start.salt,
                 .note = {parcel.begin() + sizeof(start), parcel.end()}};
      return open_note(store, start.tag);
    });
    return;
  }
  const IoTimer timer;
  for (int attempt = 0; attempt < kReadAttempts; ++attempt) {
    if (!store.await(name_)) throw BadShard::missing(name_);
    if (open(store, attempt > 0)) return;
  }
  if (!file_) throw BadShard::missing(name_);
  throw_damaged("is damaged");
}

// This host may still see a damaged file that has been set aside, and the good one must not follow it.
void ShardReader::throw_damaged(const std::string& problem) const {
  if (await_replacement(file_->path(), file_->inode(), visibility_seconds_))
    throw BadShard::missing(name_, "was replaced while it was read");
  throw BadShard(name_, problem);
}

bool ShardReader::open(const Store& store, bool afresh) {
  try {
    file_.reset();
    file_ = std::make_unique<File>(File::open_as_seen(store.path(name_)));
  } catch (const FileError& error) {
    if (error.code() == ENOENT) return false;
    throw;
  }
  static HeaderCache cache;
  std::optional<ShardHeader> header = cache.read(*file_, afresh);
  if (!header) return false;
  if (header->format != kShardFormat) {
    throw Error(Status::kUsage, fmt::format("{} has shard format {}", file_->path().string(), header->format),
                "use a newer pqrsa");
  }
  header_ = std::move(*header);
  return open_note(store, header_.tags.back());
}

bool ShardReader::open_note(const Store& store, const Tag& tag) {
  key_ = shard_key(store, name_, header_);
  if (!BlockSeal(key_).open(header_.note, header_.note, kNoteIndex, tag)) return false;
  note_ = Document::parse({reinterpret_cast<const char*>(header_.note.data()), header_.note.size()}).value();
  return true;
}

void ShardReader::read_block(BlockSeal& seal, Limbs out, u64 block) const {
  const Bytes bytes = writable_bytes_of(out);
  const Tag& tag = header_.tags[block];
  for (int attempt = 0; attempt < kReadAttempts; ++attempt) {
    try {
      if (file_->read_at(bytes, header_.offset_bytes + block * header_.block_limbs * kLimbBytes) ==
              bytes.size() &&
          (header_.sealed ? seal.open(bytes, bytes, block, tag) : seal.verify(bytes, block, tag))) {
        return;
      }
    } catch (const FileError& error) {
      if (error.code() != ENOENT) throw;
      throw BadShard::missing(name_);
    }
  }
  throw_damaged(fmt::format("is damaged in block {}", block));
}

void ShardReader::read(Limbs out, u64 first) const {
  CHECK(first + out.size() <= header_.limbs);
  if (out.empty()) return;
  std::optional<IoTimer> timer;
  if (file_) timer.emplace();
  const u64 block_limbs = header_.block_limbs;
  const u64 end = first + out.size();
  const u64 first_block = first / block_limbs;
  const auto fill = [&](u64 block, const auto& decrypt) {
    const u64 low = block * block_limbs;
    const u64 high = std::min(low + block_limbs, header_.limbs);
    if (low >= first && high <= end) return decrypt(out.subspan(low - first, high - low));
    Buffer<u64> whole(high - low);
    if (!decrypt(whole)) return false;
    const u64 start = std::max(low, first);
    std::ranges::copy(whole.slice(start - low, std::min(high, end) - start),
                      out.subspan(start - first).begin());
    return true;
  };
  parallel_ranges(ceil_div(end, block_limbs) - first_block, [&](u64 from, u64 to) {
    BlockSeal seal(key_);
    for (u64 block = first_block + from; file_ && block < first_block + to; ++block) {
      throw_if_interrupted();
      fill(block, [&](Limbs limbs) { return read_block(seal, limbs, block), true; });
    }
    if (file_) return;
    const u64 ahead = std::clamp<u64>(kThreadBufferBytes / 2 / (block_limbs * kLimbBytes), 1, kMostAhead);
    HeldShards::current()->read(
        *held_, first_block + from, first_block + to, ahead, [&](u64 block, const ParcelBytes& parcel) {
          return fill(block, [&](Limbs limbs) {
            Tag tag{};
            if (parcel.size() != limbs.size_bytes() + sizeof(tag)) return false;
            std::memcpy(&tag, parcel.end() - sizeof(tag), sizeof(tag));
            return seal.open(writable_bytes_of(limbs), {parcel.begin(), limbs.size_bytes()}, block, tag);
          });
        });
  });
}

std::vector<u64> ShardReader::read_all() const {
  std::vector<u64> limbs(header_.limbs);
  read(limbs, 0);
  return limbs;
}

}  // namespace pqrsa
