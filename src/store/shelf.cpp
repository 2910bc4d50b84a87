#include "store/shelf.h"

#include <algorithm>

namespace pqrsa {

// What cannot be removed now is only litter, and goes with the work folder.
void FolderShelf::remove(const std::string& name) {
  std::error_code ignored;
  fs::remove_all(root_ / name, ignored);
  fs::remove_all(root_ / parts_of(name), ignored);
}

void FolderShelf::set_aside(const std::string& name) {
  if (!has(name)) return;
  // The hints may lie on another filesystem, and a damaged key must outlive the work folder.
  if (!name.starts_with(kWorkFolder)) return replace_file(root_ / name, root_ / (name + ".damaged"));
  std::string flat_name = name;
  std::ranges::replace(flat_name, '/', '-');
  const fs::path folder = root_ / kDamagedFolder;
  make_folders(folder);
  replace_file(root_ / name, folder / flat_name);
}

}  // namespace pqrsa
