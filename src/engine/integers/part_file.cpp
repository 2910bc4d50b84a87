#include "engine/integers/part_file.h"

#include "base/threads.h"
#include "engine/integers/stored.h"

namespace pqrsa {
namespace {

struct PartNote {
  std::string part;
  std::optional<u64> bytes;  // Not in a receipt.
  // In a receipt. The residue is of those bytes in their places, with the whole file as one integer.
  std::vector<ByteRange> written;
  Residue written_residue = ResidueRing::kZero;
};
PQRSA_RECORD(PartNote, part, bytes, written, written_residue)

struct CreatePart {
  static constexpr const char* kOperation = "create_part";
  fs::path out;
  u64 bytes = 0;

  Cost cost() const { return {.read_files = 0, .held_limbs = ceil_div(bytes, kLimbBytes)}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const Store& store = env.store;
    const std::string part = part_beside(out, store.run_id);
    make_folders(store.path(part).parent_path());
    File file = File::create(store.path(part), Access::kUmask);
    file.resize(bytes);
    file.sync_and_close();
    context.publish(*write_shard(store, task.name, {}, PartNote{part, bytes}));
  }
};
PQRSA_RECORD(CreatePart, out, bytes)

// Of some limbs of the integer that fills `range`. What the file lacks reads as zeros.
Residue residue_in(const TaskEnvironment& env, const File& file, ByteRange range, u64 first, u64 count) {
  return env.residue_of_range(first, count, [&](Limbs limbs, u64 limb) {
    const Bytes all = writable_bytes_of(limbs);
    const u64 at = limb * kLimbBytes;
    parallel_pieces(all.size(), 1, [&](u64 from, u64 bytes) {
      const Bytes piece = all.subspan(from, bytes);
      const u64 wanted = std::min(bytes, range.bytes - std::min(range.bytes, at + from));
      std::ranges::fill(piece.subspan(file.read_at(piece.first(wanted), range.offset + at + from)), 0);
    });
  });
}

ByteRange range_of(const Source& source) { return {source.offset_bytes, source.bits / 8}; }

BadShard changed_part(const std::string& name) { return {name, "does not match what its part file holds"}; }

// A file that has gone may have been given its name, and only the delivery can tell.
struct ReadBack {
  static constexpr const char* kOperation = "read_back";
  std::string head;
  RangeTask share;

  Cost cost() const { return {.passed_limbs = share.count, .read_limbs = share.count}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const Store& store = env.store;
    const Document note = ShardReader(store, head).note();
    const Source source = note.as<SourceNote>().source.value();
    Residue residue = ResidueRing::kZero;
    const bool present = file_exists(source.file);
    if (present && !share.is_fold())
      residue = residue_in(env, File::open(source.file), range_of(source), share.first, share.count);
    for (u64 range = 0; share.is_fold() && range < share.ranges; ++range)
      residue = env.plus(residue, ShardReader(store, receipt_name(task.name, range)));
    if (present && share.is_fold() && residue != note.as<ExpectedResidue>().residue)
      throw changed_part(head).with({receipts_of(task.name), receipts_of(head), parts_of(head)});
    context.publish(*write_shard(store, task.name, {}, ResidueNote{residue}));
  }
};
PQRSA_RECORD(ReadBack, head, share)

File open_part(const Store& store, const std::string& name, const std::string& part) {
  if (!store.await(part))  // That is no damage: another job may have completed it, and given it its name.
    throw BadShard::missing(name, "names a file that is gone").with({name});
  return File::open_for_update(store.path(part));
}

}  // namespace

Node part_file_node(const std::string& name, const std::string& stage, const fs::path& out, u64 bytes) {
  return task_node(
      Task{.name = name, .stage = stage, .place = Placement::kAnywhere}.doing(CreatePart{out, bytes}));
}

std::string new_reading_folder() { return std::string(kWorkFolder) + "/read-back/" + random_hex(4); }

Node reading_back(const Stored& written, const std::string& stage, u64 range_limbs) {
  return over_ranges({.name = new_reading_folder() + "/all.h5", .stage = stage}, ReadBack{written.node.name},
                     written.limbs, range_limbs, {written.node});
}

void check_part_file(const TaskEnvironment& env, const std::string& name, const Document& note) {
  auto receipt = note.as<PartNote>();
  const std::optional<Source> source = note.as<SourceNote>().source;
  if (source && fs::path(source->file).extension() == kPartExtension) {
    receipt = {source->file,
               {},
               {range_of(*source)},
               env.ring.shift(note.as<ExpectedResidue>().residue, source->offset_bytes / kLimbBytes)};
  }
  if (receipt.written.empty() || !file_exists(env.store.path(receipt.part))) return;
  const File file = File::open(env.store.path(receipt.part));
  Residue residue = ResidueRing::kZero;
  for (const ByteRange& range : receipt.written) {
    const Residue own = residue_in(env, file, range, 0, ceil_div(range.bytes, kLimbBytes));
    residue = env.ring.add(residue, env.ring.shift(own, range.offset / kLimbBytes));
  }
  if (residue != receipt.written_residue) throw changed_part(name);
}

void add_part_file_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<CreatePart, ReadBack>(operations, env);
}

PartFile::PartFile(const TaskEnvironment& env, const std::string& name)
    : PartFile(env, name, ShardReader(env.store, name).note()) {}

PartFile::PartFile(const TaskEnvironment& env, const std::string& name, const Document& note)
    : env_(env), part_(note.as<PartNote>().part), file_(open_part(env.store, name, part_)) {
  if (file_.size() != note.as<PartNote>().bytes)
    throw BadShard(name, "names a file whose length has changed");
}

void PartFile::write(ConstLimbs limbs, u64 offset, u64 bytes) {
  parallel_pieces(bytes, 1, [&](u64 at, u64 count) {
    file_.write_at(bytes_of(limbs).subspan(at, count), offset + at);
    if (count >= kMiB / 2) file_.begin_sync(offset + at, offset + at + count);
  });
  const ResidueRing& ring = env_.ring;
  const Residue residue = ring.shift(ring.of(limbs), offset / kLimbBytes);
  const std::lock_guard lock(mutex_);
  written_residue_ = ring.add(written_residue_, residue);
  if (written_.empty() || written_.back().offset + written_.back().bytes != offset)
    written_.push_back({offset});
  written_.back().bytes += bytes;
}

Document PartFile::close(const Document& note) {
  file_.sync_and_close();
  return note.with(PartNote{part_, {}, written_, written_residue_});
}

void PartFile::read_receipts(u64 count, const std::function<std::string(u64)>& name,
                             const std::function<void(u64, const ShardReader&)>& visit) const {
  std::vector<std::string> stale;
  for (u64 i = 0; i < count; ++i) {
    const ShardReader receipt(env_.store, name(i));
    if (receipt.note().as<PartNote>().part != part_) {
      stale.push_back(name(i));
    } else if (stale.empty()) {
      visit(i, receipt);
    }
  }
  if (!stale.empty())
    throw BadShard::missing(stale.back(), "was the receipt for a file that is gone").with(stale);
}

}  // namespace pqrsa
