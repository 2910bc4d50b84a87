#include "jobs/input_file.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/stop.h"
#include "storage/formats/key_file.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

Error changed(const std::string& path) {
  return {Status::kUsage, path + " has changed since the run began", "restore it, or start a new run"};
}

// A short file's size may be untrue, as in /proc.
std::string root_of(const HashTree& tree, const fs::path& path) {
  const File file = File::open(path);
  const u64 bytes = is_stream(path) ? 0 : file.size();
  if (bytes <= kHashBlockBytes) return to_hex(tree.of_stream(file, throw_if_stopped));
  return to_hex(tree.root("", bytes, tree.leaves_in(file, 0, bytes, throw_if_stopped)));
}

std::string digest_of(const InputFile& input) {
  if (input.role == InputFile::kKey) return read_key_info(input.path).fingerprint;
  if (input.role == InputFile::kMessage) return digest_of_message(input.path);
  return root_of(kInputTree, input.path);
}

// Returns the stamp that the file has now. A process hashes it at most once for each stamp.
std::string checked_stamp(const InputFile& input) {
  static std::mutex mutex;
  static std::set<std::array<std::string, 3>> checked;
  const std::scoped_lock lock(mutex);
  const InputFile now = InputFile::of(input.path);
  if (now.stamp != input.stamp && !checked.contains({input.path, input.digest, now.stamp})) {
    if (input.digest.empty() || digest_of(input) != input.digest) throw changed(input.path);
    now.require_untouched();
  }
  checked.insert({input.path, input.digest, now.stamp});
  return now.stamp;
}

}  // namespace

std::string absolute_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  std::string text = fs::weakly_canonical(whole.parent_path()) / whole.filename();
  if (!is_utf8(text)) {
    throw Error(Status::kUsage, "the path " + text + " is not valid UTF-8", "rename it");
  }
  return text;
}

std::string digest_of_message(const fs::path& path) { return root_of({"pqrsa message 1"}, path); }

InputFile InputFile::of(const fs::path& path, const std::string& role) {
  if (!file_exists(path)) throw FileError("read", path, ENOENT);
  if (is_stream(path) || fs::is_directory(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file",
                "it is read in place, so a pipe or folder will not do");
  }
  return {.path = absolute_path(path), .stamp = File::open(path).stamp(), .role = role};
}

void InputFile::add_digest(u64 most_bytes) {
  if (const u64 bytes = File::open(path).size(); bytes > most_bytes && role.empty()) {
    unhashed_bytes = bytes;
  } else {
    digest = digest_of(*this);
  }
  require_untouched();
}

void InputFile::require_untouched() const {
  if (File::open_as_seen(path).stamp() != stamp) throw changed(path);
}

// A submitted job's nodes need not mount the folder of a message, since no task reads it.
void InputFile::require_same_content() const {
  if (role != kMessage || file_exists(folder_of(path))) checked_stamp(*this);
}

std::vector<InputFile> current_inputs(std::vector<InputFile> inputs) {
  std::erase_if(inputs, [](const InputFile& input) { return !input.role.empty(); });
  for (InputFile& input : inputs) input.stamp = checked_stamp(input);
  return inputs;
}

std::function<void()> watch_inputs(const std::vector<InputFile>& inputs) {
  return [files = current_inputs(inputs)] { std::ranges::for_each(files, &InputFile::require_untouched); };
}

void refuse_changed_inputs(const std::vector<InputFile>& inputs) {
  std::ranges::for_each(inputs, &InputFile::require_same_content);
}

}  // namespace pqrsa
