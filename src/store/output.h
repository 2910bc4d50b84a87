// A file that the user asked for. It appears whole or not at all, unless it is a stream.
#pragma once

#include "store/files.h"

namespace pqrsa {

// Throws if `path` exists and may not be replaced, or its folder is missing.
void check_output(const fs::path& path, bool force);

class Output {
 public:
  // Until it is committed it lies beside `path`, under `hidden_name` or a random one.
  Output(const fs::path& path, Access access, bool force, const std::string& hidden_name = {});

  const File& file() const { return file_; }
  void commit();

 private:
  fs::path path_;
  bool force_;
  TemporaryName temporary_;
  File file_;
};

}  // namespace pqrsa
