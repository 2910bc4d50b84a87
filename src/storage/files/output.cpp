#include "storage/files/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace pqrsa {
namespace {

Error already_exists(const fs::path& path) {
  return {Status::kUsage, path.string() + " already exists",
          "choose another name, or add --force to replace it"};
}

File create_as(const fs::path& temporary, const fs::path& path, Access access) {
  try {
    return File::create(temporary, access);
  } catch (const FileError& error) {
    throw error.told_of("write", path);
  }
}

File begin_output(const fs::path& temporary, const fs::path& path, Access access, bool force,
                  const std::string& owner) {
  if (is_stream(path)) return File::open_for_update(path);
  check_output(path, force);
  remove_temporaries_beside(path);
  remove_parts_beside(path, owner);
  return create_as(temporary, path, access);
}

// Opening a FIFO would wait for its reader, and closing it would then end that reader.
void try_stream(const fs::path& path) {
  const bool writable = path == kStandardOutput
                            ? (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) % O_ACCMODE != O_RDONLY
                            : path != kStandardInput && access(path.c_str(), W_OK) == 0;
  if (!writable) throw FileError("write", path, EACCES);
}

// In a folder such as /tmp, anyone may add a file, but only replace their own.
bool is_held_by_sticky_folder(const fs::path& path) {
  struct stat file {
  }, folder{};
  return lstat(path.c_str(), &file) == 0 && stat(folder_of(path).c_str(), &folder) == 0 &&
         (folder.st_mode & S_ISVTX) != 0 && geteuid() != 0 && geteuid() != file.st_uid &&
         geteuid() != folder.st_uid;
}

}  // namespace

void check_output(const fs::path& path, bool force) {
  if (is_stream(path)) return;
  if (!file_exists(folder_of(path))) throw FileError("write", path, ENOENT);
  if (const fs::path target = link_target(path); !target.empty()) {
    throw Error(Status::kUsage, path.string() + " is a symbolic link, which no output replaces",
                "name the file that it leads to, " + (path.parent_path() / target).string());
  }
  if (!file_exists(path)) return;
  if (!fs::is_regular_file(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file", "name a file to write");
  }
  if (force) return;
  // A kill just after the file got its name leaves the hidden one too.
  if (fs::hard_link_count(path) > 1) remove_temporaries_beside(path);
  throw already_exists(path);
}

void examine_output(const fs::path& path, bool force) {
  if (is_stream(path)) return try_stream(path);
  check_output(path, true);
  if (!force && file_exists(path)) throw already_exists(path);
  if (is_held_by_sticky_folder(path)) throw FileError("replace", path, EPERM);
  if (access((folder_of(path) / ".").c_str(), W_OK | X_OK) != 0 &&
      (errno == EACCES || errno == EROFS || errno == ENOTDIR))
    throw FileError("write", path, errno);
}

void try_output(const fs::path& path, bool force) {
  check_output(path, force);
  examine_output(path, force);
  if (is_stream(path)) return;
  despite_passing_faults(path, [&] {
    const TemporaryName trial(temporary_beside(path, "trial"));
    create_as(trial.path(), path, Access::kOwner);
  });
}

Output::Output(const fs::path& path, Access access, bool force, const std::string& owner)
    : path_(path),
      force_(force),
      temporary_(temporary_beside(path, owner)),
      file_(begin_output(temporary_.path(), path, access, force, owner)) {}

void Output::commit(const std::function<void(const fs::path&)>& before_naming) {
  file_.sync_and_close();
  before_naming(is_stream(path_) ? path_ : temporary_.path());
  if (is_stream(path_)) return;
  try {
    if (!force_ && !publish_file(temporary_.path(), path_)) throw already_exists(path_);
    if (!force_) return;
  } catch (const NoHardLinks&) {  // No other process is after this name.
    check_output(path_, false);
  }
  replace_file(temporary_.path(), path_);
}

}  // namespace pqrsa
