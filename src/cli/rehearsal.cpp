#include "cli/rehearsal.h"

#include <fcntl.h>
#include <unistd.h>

#include "files/names.h"
#include "files/output.h"
#include "files/system.h"

namespace pqrsa {
namespace {

struct FirstChange {};

class ReadOnlySystem : public System {
 public:
  ReadOnlySystem() { use_system(this); }
  ReadOnlySystem(const ReadOnlySystem&) = delete;
  ~ReadOnlySystem() override { use_system(nullptr); }

  int open(const fs::path& path, int flags, mode_t mode) override {
    if ((flags & O_ACCMODE) == O_RDONLY) return System::open(path, flags, mode);
    // Trying an output changes nothing, and most checks come after it.
    return is_trial_file(path) && is_allowed(path) ? System::open("/dev/null", O_RDWR, 0) : stop(path);
  }
  int mkdir(const fs::path& path) override { return stop(path); }
  int link(const fs::path& /*from*/, const fs::path& to) override { return stop(to); }
  int symlink(const std::string& /*target*/, const fs::path& path) override { return stop(path); }
  int rename(const fs::path& /*from*/, const fs::path& to) override { return stop(to); }
  // No check depends on these, and destructors remove names.
  int unlink(const fs::path& /*path*/, int /*flags*/) override { return 0; }
  int chmod(const fs::path& /*path*/, mode_t /*mode*/) override { return 0; }

 private:
  static bool is_allowed(const fs::path& path) {
    return access((folder_of(path) / ".").c_str(), W_OK | X_OK) == 0;
  }

  // A change that its folder would not allow fails as it really would.
  static int stop(const fs::path& path) {
    if (!is_allowed(path)) return -1;
    throw FirstChange();
  }
};

}  // namespace

void rehearse(const std::function<void()>& work) {
  const ReadOnlySystem system;
  try {
    work();
  } catch (const FirstChange&) {  // NOLINT(bugprone-empty-catch): that is its end.
  }
}

}  // namespace pqrsa
