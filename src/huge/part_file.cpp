#include "huge/part_file.h"

namespace pqrsa {
namespace {

// A receipt has only the name.
struct PartNote {
  std::string part;
  std::optional<u64> bytes;
};
PQRSA_RECORD(PartNote, part, bytes)

struct CreatePart {
  static constexpr const char* kOperation = "create_part";
  fs::path folder;
  u64 bytes = 0;

  Cost cost() const { return {.read_files = 0, .held_limbs = ceil_div(bytes, kLimbBytes)}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    const std::string part = folder / (kTemporaryPrefix + store.run_id + "-" + random_hex(4) + ".part");
    make_folders(store.path(part).parent_path());
    File file = File::create(store.path(part), Access::kUmask);
    file.resize(bytes);
    file.sync_and_close();
    context.publish(*write_shard(store, task.name, {}, PartNote{part, bytes}));
  }
};
PQRSA_RECORD(CreatePart, folder, bytes)

File open_part(const Store& store, const std::string& name, const std::string& part) {
  if (!store.await(part)) {  // That is no damage: another job may have completed it, and given it its name.
    FolderShelf(store.root).remove(name);
    throw BadShard::missing(name, "names a file that is gone");
  }
  return File::open_for_update(store.path(part));
}

}  // namespace

Node part_file_node(const std::string& name, const std::string& stage, const fs::path& folder, u64 bytes) {
  return task_node(
      Task{.name = name, .stage = stage, .place = Place::kAnywhere}.doing(CreatePart{folder, bytes}));
}

void add_part_file_operations(Operations& operations, const Store& store) {
  add_steps<CreatePart>(operations, store);
}

PartFile::PartFile(const Store& store, const std::string& name)
    : PartFile(store, name, ShardReader(store, name).note()) {}

PartFile::PartFile(const Store& store, const std::string& name, const Document& note)
    : store_(store), part_(note.as<PartNote>().part), file_(open_part(store, name, part_)) {
  if (file_.size() != note.as<PartNote>().bytes) throw BadShard(name, "names a file that was cut short");
}

Document PartFile::close(const Document& note) {
  file_.sync_and_close();
  return note.with(PartNote{part_});
}

void PartFile::read_receipts(u64 count, const std::function<std::string(u64)>& name,
                             const std::function<void(u64, const ShardReader&)>& visit) const {
  std::string stale;
  for (u64 i = 0; i < count; ++i) {
    const ShardReader receipt(store_, name(i));
    if (receipt.note().as<PartNote>().part != part_) {
      stale = name(i);
      FolderShelf(store_.root).remove(stale);
    } else if (stale.empty()) {
      visit(i, receipt);
    }
  }
  if (!stale.empty()) throw BadShard::missing(stale, "was the receipt for a file that is gone");
}

}  // namespace pqrsa
