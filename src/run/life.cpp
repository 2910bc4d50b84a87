#include "run/life.h"

#include <cerrno>
#include <cstdlib>

#include "store/shelf.h"

namespace pqrsa {

fs::path temporary_run_dir() {
  std::string pattern = fs::temp_directory_path() / "pqrsa-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw FileError("create", pattern, errno);
  return pattern;
}

void clean_up(const TrustedRun& run, Lifetime lifetime, Status status, bool completed) {
  const fs::path& dir = run.dir();
  const bool decided = completed || status == Status::kRejected;
  if (lifetime == Lifetime::kTemporary || (lifetime == Lifetime::kDisposable && decided))
    return remove_tree(dir);
  if (run.manifest().makes_key()) {
    // This process may hold the last copy of it. A job that completes the key has seen to that.
    if (!completed && RunView::exists(dir)) run.secure_seed();
    return;
  }
  if (!completed) return;
  for (const fs::path& path :
       {own_seed_file(dir, run.manifest()), dir / kRunSeedFile, dir / kSpoolFile, dir / kWorkFolder}) {
    if (file_exists(path)) remove_tree(path);
  }
}

}  // namespace pqrsa
