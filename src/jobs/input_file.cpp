#include "jobs/input_file.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/threads.h"
#include "engine/signals.h"
#include "store/flat_file.h"

namespace pqrsa {
namespace {

std::string digest_of(const fs::path& path) {
  const HashTree tree{"pqrsa input 1"};
  const File file = File::open(path);
  const u64 bytes = file.size();
  std::vector<Digest> leaves(ceil_div(bytes, kHashBlockBytes));
  parallel_ranges(leaves.size(), [&](u64 first, u64 last) {
    Buffer<u8> block(std::min(bytes, kHashBlockBytes));
    for (u64 i = first; i < last; ++i) {
      if (stop_signal() != nullptr)
        throw Error(Status::kStopped, fmt::format("stopped by {}", stop_signal()), "run the command again");
      leaves[i] = tree.leaf(i, block.slice(0, file.read_at(block, i * kHashBlockBytes)));
    }
  });
  return to_hex(tree.root("", bytes, leaves));
}

Error changed(const std::string& path) {
  return {Status::kUsage, path + " has changed since the run began", "restore it, or start a new run"};
}

}  // namespace

std::string absolute_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  std::string text = fs::weakly_canonical(whole.parent_path()) / whole.filename();
  if (Json::parse(to_text(text)) != text) {
    throw Error(Status::kUsage, "the path " + text + " is not valid UTF-8", "rename it");
  }
  return text;
}

InputFile InputFile::of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw FileError("read", path, errno);
  if (!S_ISREG(status.st_mode)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file",
                "it is read in place, so a pipe or folder will not do");
  }
  return {.path = absolute_path(path), .stamp = File::open(path).stamp()};
}

void InputFile::add_digest() { digest = digest_of(path); }

void InputFile::require_untouched() const {
  if (of(path).stamp != stamp) throw changed(path);
}

void InputFile::require_same_content() const {
  if (of(path).stamp != stamp && digest_of(path) != digest) throw changed(path);
}

}  // namespace pqrsa
