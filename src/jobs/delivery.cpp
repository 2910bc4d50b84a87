#include "jobs/delivery.h"

#include "formats/precious.h"
#include "run/outputs.h"

namespace pqrsa {

bool Delivery::may_replace(const std::string& out) const {
  if (is_own_output(store_, out)) return true;
  if (force_) refuse_to_replace_key(out);
  return force_;
}

void Delivery::check_outputs() const {
  for (const std::string& out : outputs_) try_output(out, may_replace(out));
}

fs::path Delivery::part_folder(const std::string& out) {
  return is_stream(out) ? kWorkFolder : fs::path(out).parent_path();
}

void Delivery::begin(const std::string& out, const fs::path& file) const {
  watch_();
  for (const std::string& each : outputs_) check_output(each, may_replace(each));
  claim_output(store_, out, file);
}

void Delivery::complete(const std::string& head, const std::string& out, std::string_view start,
                        const std::function<void(const File&)>& finish) const {
  Source part;
  try {
    part = ShardReader(store_, head).note().as<SourceNote>().source.value();
    if (!file_exists(part.file) && std::ranges::all_of(outputs_, std::bind_front(is_own_output, store_)))
      return;
    if (!store_.await(part.file)) throw BadShard::missing(part.file);
  } catch (const BadShard& error) {
    FolderShelf(store_.root).remove(head);
    throw Error(Status::kStorage, error.what(), "run the command again, which computes it again");
  }
  CHECK(start.size() == part.offset_bytes);
  // An earlier attempt may only be frozen, and wake to write its own ending. So the part file serves one
  // attempt, and any other makes a copy.
  const fs::path claim = store_.path(kWorkFolder) / ("claim" + fs::path(part.file).filename().string());
  if (is_stream(out) || !publish_text(claim, "", Access::kUmask)) {
    return write(out, Access::kUmask, [&](const File& stream) {
      stream.write(bytes_of(start));
      const File file = File::open(part.file);
      file.seek(part.offset_bytes);
      copy_bytes(stream, file, part.bits / 8, throw_if_stopped);
      finish(stream);
    });
  }
  File file = File::open_for_update(part.file);
  file.write(bytes_of(start));
  file.seek(part.offset_bytes + part.bits / 8);
  finish(file);
  file.sync_and_close();
  begin(out, part.file);
  remove_temporaries_beside(out);
  replace_file(part.file, out);
}

void Delivery::write(const std::string& out, Access access,
                     const std::function<void(const File&)>& write) const {
  Output output(out, access, true, store_.run_id);
  write(output.file());
  output.commit([&](const fs::path& file) { begin(out, file); });
}

}  // namespace pqrsa
