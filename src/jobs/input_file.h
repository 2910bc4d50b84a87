// A user's file that a run reads in place, and how the run knows that it is still the same.
#pragma once

#include "base/json.h"
#include "store/files.h"

namespace pqrsa {

// As every node sees it, whatever its working directory.
std::string absolute_path(const fs::path& path);

struct InputFile {
  std::string path;
  std::string stamp;   // Its size, inode and times. While they stand, the content is not hashed again.
  std::string digest;  // Of its content, or empty.

  // Throws unless it is a regular file that can be read.
  static InputFile of(const fs::path& path);

  void add_digest();
  void require_untouched() const;
  void require_same_content() const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputFile, path, stamp, digest)

// A check that throws once one of these files has changed. A residue check would catch that, but not name
// the cause.
std::function<void()> watch_inputs(const std::vector<std::string>& paths);

// Every InputFile within a run's parameters, with the stamp that it has now.
std::vector<InputFile> current_inputs(const Json& params);

// Throws unless every InputFile within a run's parameters has the content that it had.
void refuse_changed_inputs(const Json& params);

}  // namespace pqrsa
