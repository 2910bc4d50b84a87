#include "huge/part_file.h"

namespace pqrsa {
namespace {

void create_part(const Store& store, const Task& task, TaskContext& context) {
  const std::string part = fs::path(task.args.at("folder").get<std::string>()) /
                           (kTemporaryPrefix + store.run_id + "-" + random_hex(4) + ".part");
  make_folders(store.path(part).parent_path());
  File file = File::create(store.path(part), Access::kUmask);
  const u64 bytes = task.args.at("bytes");
  file.resize(bytes);
  file.sync_and_close();
  context.publish(*write_shard(store, task.name, {}, {{"part", part}, {"bytes", bytes}}));
}

File open_part(const Store& store, const std::string& name, const std::string& part) {
  if (!store.await(part)) {  // That is no damage: another job may have completed it, and given it its name.
    FolderShelf(store.root).remove(name);
    throw BadShard::missing(name, "names a file that is gone");
  }
  return File::open_for_update(store.path(part));
}

}  // namespace

Node part_file_node(const std::string& name, const std::string& stage, const fs::path& folder, u64 bytes) {
  return task_node({.name = name,
                    .operation = "create_part",
                    .args = {{"folder", folder.string()}, {"bytes", bytes}},
                    .stage = stage,
                    .place = Place::kAnywhere});
}

void add_part_file_operations(Operations& operations, const Store& store) {
  operations["create_part"] = std::bind_front(create_part, store);
}

PartFile::PartFile(const Store& store, const std::string& name)
    : PartFile(store, name, ShardReader(store, name).note()) {}

PartFile::PartFile(const Store& store, const std::string& name, const Json& note)
    : store_(store), part_(note.at("part")), file_(open_part(store, name, part_)) {
  if (file_.size() != note.at("bytes")) throw BadShard(name, "names a file that was cut short");
}

Json PartFile::close(Json note) {
  file_.sync_and_close();
  note["part"] = part_;
  return note;
}

void PartFile::read_receipts(u64 count, const std::function<std::string(u64)>& name,
                             const std::function<void(u64, const ShardReader&)>& visit) const {
  std::string stale;
  for (u64 i = 0; i < count; ++i) {
    const ShardReader receipt(store_, name(i));
    if (receipt.note().at("part") != part_) {
      stale = name(i);
      FolderShelf(store_.root).remove(stale);
    } else if (stale.empty()) {
      visit(i, receipt);
    }
  }
  if (!stale.empty()) throw BadShard::missing(stale, "was the receipt for a file that is gone");
}

}  // namespace pqrsa
