#include "store/output.h"

namespace pqrsa {
namespace {

Error already_exists(const fs::path& path) {
  return {Status::kUsage, path.string() + " already exists",
          "choose another name, or add --force to replace it"};
}

File create_beside(const fs::path& temporary, const fs::path& path, Access access, bool force) {
  check_output(path, force);
  try {
    return File::create(temporary, access);
  } catch (const FileError& error) {
    throw FileError("write", path, error.code());
  }
}

}  // namespace

void check_output(const fs::path& path, bool force) {
  if (!file_exists(fs::absolute(path).parent_path())) throw FileError("write", path, ENOENT);
  if (!file_exists(path)) return;
  if (!fs::is_regular_file(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file", "name a file to write");
  }
  if (!force) throw already_exists(path);
}

void publish_output(const fs::path& from, const fs::path& to, bool force) {
  if (force) return replace_file(from, to);
  if (!publish_file(from, to)) throw already_exists(to);
}

Output::Output(const fs::path& path, Access access, bool force)
    : path_(path),
      force_(force),
      temporary_(temporary_beside(path)),
      file_(create_beside(temporary_.path(), path, access, force)) {}

void Output::commit() {
  file_.sync_and_close();
  publish_output(temporary_.path(), path_, force_);
}

}  // namespace pqrsa
