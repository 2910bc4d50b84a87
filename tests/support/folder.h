#pragma once

#include <cstdlib>

#include "base/machine.h"
#include "storage/files/files.h"

namespace pqrsa {

// The top of the source tree: PQRSA_SOURCE, or else the working directory.
inline fs::path source_folder() { return environment("PQRSA_SOURCE").value_or("."); }

// A folder that lasts as long as a test.
class TestFolder {
 public:
  TestFolder() {
    std::string pattern = fs::temp_directory_path() / "pqrsa-test-XXXXXX";
    CHECK(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  TestFolder(const TestFolder&) = delete;
  ~TestFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace pqrsa
