// A file that the user asked for. It appears whole or not at all, unless it is a stream.
#pragma once

#include "storage/files/files.h"

namespace pqrsa {

// Throws if `path` exists and may not be replaced, is a link to a file, or its folder is missing.
void check_output(const fs::path& path, bool force);
// The same, and also if its folder's permissions forbid it. It changes nothing.
void examine_output(const fs::path& path, bool force);
// The same, but it tries with an empty file, so it is for before the work.
void try_output(const fs::path& path, bool force);

class Output {
 public:
  // Until it is committed it lies beside `path`, under a hidden name with this owner. What an earlier attempt
  // left there is removed.
  Output(const fs::path& path, Access access, bool force, const std::string& owner = "own");

  const File& file() const { return file_; }
  // `before_naming` is given the complete file under its hidden name, or the stream.
  void commit(const std::function<void(const fs::path&)>& before_naming = [](const fs::path&) {});

 private:
  fs::path path_;
  bool force_;
  TemporaryName temporary_;
  File file_;
};

}  // namespace pqrsa
