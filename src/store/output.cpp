#include "store/output.h"

namespace pqrsa {
namespace {

Error already_exists(const fs::path& path) {
  return {Status::kUsage, path.string() + " already exists",
          "choose another name, or add --force to replace it"};
}

File create_beside(const fs::path& temporary, const fs::path& path, Access access, bool force) {
  if (is_stream(path)) return File::open_for_update(path);
  check_output(path, force);
  try {
    return File::create(temporary, access);
  } catch (const FileError& error) {
    throw error.told_of("write", path);
  }
}

}  // namespace

void check_output(const fs::path& path, bool force) {
  if (is_stream(path)) return;
  if (!file_exists(fs::absolute(path).parent_path())) throw FileError("write", path, ENOENT);
  if (!file_exists(path)) return;
  if (!fs::is_regular_file(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file", "name a file to write");
  }
  if (!force) throw already_exists(path);
}

Output::Output(const fs::path& path, Access access, bool force, const std::string& hidden_name)
    : path_(path),
      force_(force),
      temporary_(hidden_name.empty() ? temporary_beside(path) : path.parent_path() / hidden_name),
      file_(create_beside(temporary_.path(), path, access, force)) {}

void Output::commit() {
  file_.sync_and_close();
  if (is_stream(path_)) return;
  if (force_) return replace_file(temporary_.path(), path_);
  if (!publish_file(temporary_.path(), path_)) throw already_exists(path_);
}

}  // namespace pqrsa
