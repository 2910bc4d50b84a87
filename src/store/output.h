// A file that the user asked for. It appears whole or not at all.
#pragma once

#include "store/files.h"

namespace pqrsa {

// Throws if `path` exists and may not be replaced, or its folder is missing.
void check_output(const fs::path& path, bool force);

// Gives a synced file its final name.
void publish_output(const fs::path& from, const fs::path& to, bool force);

class Output {
 public:
  Output(const fs::path& path, Access access, bool force);

  const File& file() const { return file_; }
  void commit();

 private:
  fs::path path_;
  bool force_;
  TemporaryName temporary_;
  File file_;
};

}  // namespace pqrsa
