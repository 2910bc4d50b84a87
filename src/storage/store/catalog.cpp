#include "storage/store/catalog.h"

#include <algorithm>

#include "storage/store/hdf5.h"

namespace pqrsa {

bool FolderCatalog::surely_has(const std::string& name) const {
  file_exists(root_ / parts_of(name));
  return file_exists(root_ / name);
}

void FolderCatalog::remove(const std::string& name) {
  surely_has(name);
  remove_old(name);
}

// What cannot be removed now is only wasted space, and goes with the work folder.
void FolderCatalog::remove_old(const std::string& name) {
  remove_tree(root_ / name);
  remove_tree(root_ / parts_of(name));
}

void FolderCatalog::set_aside(const std::string& name) {
  if (!surely_has(name)) return;
  // The hints may lie on another filesystem, and a damaged key must outlive the work folder.
  if (!name.starts_with(kWorkFolder)) return replace_file(root_ / name, root_ / (name + ".damaged"));
  std::string flat_name = name;
  std::ranges::replace(flat_name, '/', '-');
  const fs::path folder = root_ / kDamagedFolder;
  make_folders(folder);
  replace_file(root_ / name, folder / flat_name);
}

std::map<std::string, u64> FolderCatalog::work_files() const {
  std::map<std::string, u64> files;
  std::error_code error, gone;
  for (fs::recursive_directory_iterator entry(root_ / kWorkFolder, error); !error && entry != end(entry);
       entry.increment(error)) {
    const u64 bytes = entry->path().extension() == ".h5" ? entry->file_size(gone) : UINT64_MAX;
    if (bytes != UINT64_MAX)
      files[entry->path().lexically_relative(root_)] =
          bytes - std::min(bytes, limbs_offset_bytes(bytes / kLimbBytes));
  }
  return files;
}

}  // namespace pqrsa
