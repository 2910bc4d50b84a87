#include "jobs/delivery.h"

#include <fmt/format.h>

#include "engine/signals.h"
#include "huge/part_file.h"
#include "run/manifest.h"
#include "store/mark.h"

namespace pqrsa {

void throw_if_signalled() {
  if (stop_signal() != nullptr)
    throw Error(Status::kStopped, fmt::format("stopped by {}", stop_signal()), "run the command again");
}

void Delivery::check_outputs() const {
  for (const std::string& out : outputs_)
    check_output(out, force_ || has_mark(store_.path(kDeliveringFile), store_.secret));
}

fs::path Delivery::part_folder(const std::string& out) {
  return is_stream(out) ? kWorkFolder : fs::path(out).parent_path();
}

void Delivery::begin() const {
  watch_();
  check_outputs();
  set_mark(store_.path(kDeliveringFile), store_.secret);
}

void Delivery::complete(const std::string& head, const std::string& out, std::string_view start,
                        const std::function<void(const File&)>& finish) const {
  Source part;
  try {
    part = ShardReader(store_, head).note().at("source");
    if (has_mark(store_.path(kDeliveredFile), store_.secret) && !file_exists(part.file) && file_exists(out))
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
      copy_bytes(stream, file, part.bits / 8, throw_if_signalled);
      finish(stream);
    });
  }
  File file = File::open_for_update(part.file);
  file.write(bytes_of(start));
  file.seek(part.offset_bytes + part.bits / 8);
  finish(file);
  file.sync_and_close();
  begin();
  set_mark(store_.path(kDeliveredFile), store_.secret);
  replace_file(part.file, out);
}

void Delivery::write(const std::string& out, Access access,
                     const std::function<void(const File&)>& write) const {
  Output output(out, access, true, store_.run_id);
  write(output.file());
  begin();
  output.commit();
}

}  // namespace pqrsa
