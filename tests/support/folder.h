#pragma once

#include <cstdlib>

#include "store/files.h"

namespace pqrsa {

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
