#include "jobs/delivery.h"

#include <fmt/format.h>
#include <unistd.h>

#include "jobs/input_file.h"
#include "storage/formats/protected_files.h"
#include "storage/run/outputs.h"

namespace pqrsa {

void refuse_rehearsal_over(const std::string& out) {
  if (is_stream(out) || !file_exists(out)) return;
  throw Error(Status::kUsage, out + " already exists, and a rehearsal replaces no file",
              "choose another name");
}

bool Delivery::may_replace(const std::string& out) const {
  if (is_own_output(store_, out)) return true;
  if (replacing_ == Replacing::kRehearsal) refuse_rehearsal_over(out);
  if (replacing_ == Replacing::kForced) refuse_to_replace_key(out);
  return replacing_ == Replacing::kForced;
}

void Delivery::check_outputs() const {
  for (const std::string& out : outputs_) check_output(out, may_replace(out));
  for (const std::string& out : outputs_) {
    if (!is_stream(out)) remove_parts_beside(out, store_.run_id);
    try_output(out, true);
  }
}

fs::path Delivery::place_of_part(const std::string& out) {
  return is_stream(out) ? fs::path(kWorkFolder) / "output" : fs::path(out);
}

void Delivery::begin(const std::string& out, const fs::path& file) const {
  watch_();
  for (const std::string& each : outputs_) check_output(each, may_replace(each));
  claim_output(store_, out, file);
}

void Delivery::complete(const std::string& head, const std::string& out, std::string_view start,
                        const std::function<void(const File&)>& finish) const {
  std::string line;
  name_part(head, out, start, [&](const File& file) {
    finish(file);
    if (!is_stream(out)) line = "digest: " + file_digest(file.path(), output_leaves(store_));
  });
  if (line.empty()) return;
  std::ranges::any_of(outputs_, is_stream) ? say(line) : fmt::print("{}\n", line);
}

void Delivery::name_part(const std::string& head, const std::string& out, std::string_view start,
                         const std::function<void(const File&)>& finish) const {
  Source part;
  try {
    part = ShardReader(store_, head).note().as<SourceNote>().source.value();
    if (!file_exists(part.file) && std::ranges::all_of(outputs_, std::bind_front(is_own_output, store_)))
      return;
    if (!store_.await(part.file)) throw BadShard::missing(part.file);
  } catch (const BadShard& error) {
    FolderCatalog(store_.root).remove(head);
    throw error.for_next_job();
  }
  CHECK(start.size() == part.offset_bytes);
  // An earlier attempt may only be frozen, and wake to write its own ending. So the part file serves one
  // attempt, until that gives it back, and any other makes a copy.
  const fs::path claim = store_.path(kWorkFolder) / ("claim" + fs::path(part.file).filename().string());
  const u64 end = part.offset_bytes + part.bits / 8;
  if (!is_stream(out) && publish_text(claim, "", Access::kUmask)) {
    try {
      finish_in_place(part, out, start, finish);
    } catch (...) {  // The ending may have filled the disk.
      if (truncate(part.file.c_str(), static_cast<off_t>(end)) == 0) remove_tree(claim);
      throw;
    }
    remove_temporaries_beside(out);
    return replace_file(part.file, out);
  }
  const File file = File::open(part.file);
  if (file.size() >
      end) {  // The other's ending makes way, once the file can no longer get the output's name.
    const File taken = File::open_for_update(part.file);
    remove_tree(part.file);
    if (file.links() == 0) taken.resize(end);
  }
  write(out, Access::kUmask, [&](const File& stream) {
    stream.write(bytes_of(start));
    file.seek(part.offset_bytes);
    copy_bytes(stream, file, part.bits / 8, throw_if_stopped);
    finish(stream);
  });
}

void Delivery::finish_in_place(const Source& part, const std::string& out, std::string_view start,
                               const std::function<void(const File&)>& finish) const {
  File file = File::open_for_update(part.file);
  file.write(bytes_of(start));
  file.seek(part.offset_bytes + part.bits / 8);
  finish(file);
  file.sync_and_close();
  begin(out, part.file);
}

void Delivery::write(const std::string& out, Access access,
                     const std::function<void(const File&)>& write) const {
  Output output(out, access, true, store_.run_id);
  write(output.file());
  output.commit([&](const fs::path& file) { begin(out, file); });
}

}  // namespace pqrsa
