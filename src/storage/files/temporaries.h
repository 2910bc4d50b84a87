// Temporary files and folders may hold secrets, so each can be found again by whoever follows a kill.
#pragma once

#include "storage/files/names.h"

namespace pqrsa {

// A name that is unlinked when this goes out of scope.
class TemporaryName {
 public:
  explicit TemporaryName(fs::path path);
  TemporaryName(const TemporaryName&) = delete;
  ~TemporaryName();
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Makes a folder and its parents. If an exception passes, it removes those that it made and that are empty.
class NewFolders {
 public:
  explicit NewFolders(const fs::path& dir);
  NewFolders(const NewFolders&) = delete;
  ~NewFolders();

 private:
  std::vector<fs::path> made_;
};

// Removes every temporary_beside(path). A process that is still writing one then fails.
void remove_temporaries_beside(const fs::path& path);
// Removes every part_beside(path) but this owner's. The run of another computes its output again.
void remove_parts_beside(const fs::path& path, const std::string& spared_owner);
// Removes every temporary of this owner from a folder.
void remove_temporaries_of(const std::string& owner, const fs::path& folder);
// The first release's names tell neither owner nor purpose, so this is only for a folder of a run.
void remove_first_release_temporaries(const fs::path& folder);

// A new private folder in TMPDIR, which counts as in use until this process ends.
fs::path make_temporary_folder();
// Removes those whose processes have ended, each after `before` has looked into it.
void remove_dead_temporary_folders(const std::function<void(const fs::path&)>& before);

// For an exit that runs no destructors: removes this process's temporary names and folders.
void remove_own_leftovers();

}  // namespace pqrsa
