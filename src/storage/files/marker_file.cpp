#include "storage/files/marker_file.h"

#include <fmt/format.h>

namespace pqrsa {
namespace {

std::string text_of_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  const std::string info = fmt::format("pqrsa mark 1\nclaim={}\nname={}\n",
                                       to_hex(Sha256().add(claim).finish()), path.filename().string());
  return to_hex(key.derive(info).bytes);
}

}  // namespace

void set_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  make_folders(path.parent_path());
  replace_text(path, text_of_mark(path, key, claim), Access::kOwner);
}

bool has_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  return read_note(path) == text_of_mark(path, key, claim);
}

}  // namespace pqrsa
